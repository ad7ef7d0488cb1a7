"""The predict command."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from fairtune.cli import common, flags
from fairtune.cli.reading import Reading, with_reading
from fairtune.errors import InputError

commands = typer.Typer()


@commands.command()
@with_reading
def predict(
    model_dir: Annotated[
        Path, typer.Argument(metavar="MODEL_DIR", help="Such as runs/NAME/model.")
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="CSV, TSV, gzip, Parquet or xlsx.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="CSV file. [default: standard output]"),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            "--keep", "--id", metavar="COL", help="Copy this column to the output. Repeatable."
        ),
    ] = None,
    reasons: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Name the N features that lowered each score most."),
    ] = 0,
    *,
    reading: Reading,
    as_json: common.AsJson = False,
) -> None:
    """Score a table: a CSV row for each of its rows, in the same order.

    It needs neither the target, the sensitive columns nor the storage.
    """
    output = None if output == Path("-") else output
    if as_json and output is None:
        raise InputError("--json prints a summary, so the CSV needs a file. Add -o FILE.")
    from fairtune.api.model import doubts
    from fairtune.deployment.predicting import output_file, write_predictions
    from fairtune.models.saved import SavedModel
    from fairtune.tables.text import counted

    model = SavedModel.from_folder(model_dir)
    for doubt in doubts(model):
        common.warn(doubt)
    place = output_file(output, data, model_dir) if output else nullcontext(sys.stdout.buffer)
    with place as stream, flags.naming(reading):
        counts = write_predictions(model, data, stream, keep=keep or (), reasons=reasons, **reading)
    warnings = counts.warnings(model.schema)
    for warning in warnings:
        common.warn(warning)
    labels = model.schema.labels
    if as_json:
        summary = {
            "output": str(output),
            "rows": counts.rows,
            "selected": counts.selected if labels else None,
            "verdict": model.provenance.verdict,
            "unseen": counts.notes.unseen,
            "warnings": [*doubts(model), *warnings],
        }
        common.say_json(summary)
    elif output:
        selected = f", {counts.selected:,} of them {labels[0]!r}" if labels else ""
        common.tell(f"Wrote {output}: {counted(counts.rows)}{selected}.")
