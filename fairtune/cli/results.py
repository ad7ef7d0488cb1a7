"""The commands that read a finished study: report and calibrate."""

import typer

commands = typer.Typer()
