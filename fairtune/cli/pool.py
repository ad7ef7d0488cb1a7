"""The commands that manage a pool: worker, status, cancel and delete."""

import typer

commands = typer.Typer()
