"""The predict command."""

import typer

commands = typer.Typer()
