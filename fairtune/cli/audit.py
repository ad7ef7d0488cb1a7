"""The audit command."""

import typer

commands = typer.Typer()
