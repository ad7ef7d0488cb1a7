"""The command line: parse, call the API, print. Commands import what they need when they run."""

import atexit
import gc
import sys
from contextlib import suppress

import typer

from fairtune.cli import (
    audit,
    common,
    compare,
    dashboard,
    explain,
    monitor,
    pool,
    predict,
    results,
    studies,
    study_files,
)
from fairtune.cli.streams import checked_streams
from fairtune.errors import FairtuneError, disk_error, memory_error
from fairtune.version import __version__

app = typer.Typer(
    help="From a table and a fairness limit to the most useful model that meets it, with the "
    "evidence. Start with `fairtune demo`, or with `fairtune init` on your own table.",
    epilog="Exit status: 0 done (and confirmed, where there is a verdict), 1 failed, 2 bad input, "
    "3 finished but not confirmed, or an alarm.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (
    study_files,
    studies,
    results,
    predict,
    explain,
    monitor,
    audit,
    compare,
    pool,
    dashboard,
):
    app.add_typer(_module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fairtune {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    pass


def main() -> None:
    """Run the command line, with one message and no traceback for the errors that we know."""
    # Imports make a million objects that never die. Searching them for cycles, as they come and
    # again at exit, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with checked_streams():
            app(prog_name="fairtune")
    except BrokenPipeError:  # the reader has had enough, as `head` does
        sys.exit(1)
    except Exception as error:
        known = error if isinstance(error, FairtuneError) else None
        if (known := known or disk_error(error) or memory_error(error)) is None:
            raise
        with suppress(FairtuneError, BrokenPipeError), checked_streams():
            common.tell(f"Error: {known}")
        sys.exit(known.exit_status)
