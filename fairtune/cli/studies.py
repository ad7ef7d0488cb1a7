"""The commands that run a study: demo, run and submit."""

import typer

commands = typer.Typer()
