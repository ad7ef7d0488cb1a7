"""The commands that look at a table: init and check."""

import typer

commands = typer.Typer()
