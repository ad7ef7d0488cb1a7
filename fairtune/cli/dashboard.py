"""The dashboard command."""

import os
import warnings
from typing import Annotated

import typer

from fairtune.cli.common import Storage, tell

commands = typer.Typer()


@commands.command()
def dashboard(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="P", help="0 takes any free port.")
    ] = 8080,
    host: Annotated[
        str,
        typer.Option(metavar="H", help="Any but loopback needs $FAIRTUNE_DASHBOARD_PASSWORD."),
    ] = "127.0.0.1",
    edit_notes: Annotated[
        bool, typer.Option("--edit-notes", help="Let visitors edit notes on studies and trials.")
    ] = False,
    storage: Storage = None,
) -> None:
    """Browse the trials in optuna-dashboard, read-only."""
    from fairtune.dashboard import PASSWORD_VARIABLE, Address, listening
    from fairtune.pool.store import Store
    from fairtune.pool.workers.signals import sigterm_as_exit

    # Optuna would otherwise comment in this terminal on the charts that visitors open.
    warnings.filterwarnings("ignore", category=UserWarning, module="optuna")
    address = Address(host, port, os.environ.get(PASSWORD_VARIABLE))
    with (
        sigterm_as_exit(),
        Store.open(storage) as store,
        listening(store, address, edit_notes=edit_notes) as server,
    ):
        if not store.status().studies:
            tell("The storage holds no study yet.")
        tell(f"The dashboard for {store.url_shown} is at {server.url} (Ctrl-C stops it).")
        server.serve_forever()
