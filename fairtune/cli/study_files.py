"""The commands that look at a table: init and check."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairtune.cli import common
from fairtune.cli.common import say, say_table
from fairtune.cli.flags import as_flags
from fairtune.errors import InputError

if TYPE_CHECKING:
    from fairtune.api.study_files import Checked
    from fairtune.types import Json

commands = typer.Typer()

#: The keys that ``init`` takes as flags, as there is no study file yet.
_FLAGS = "favourable columns missing comment delimiter decimal encoding header_row sheet date_order"

Columns = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,…|FILE",
        help="Names for a file without a header, or a text file with one name a line.",
    ),
]
Comment = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Skip lines that start with this.")
]
Delimiter = Annotated[str | None, typer.Option(metavar="C", help="The cell separator, or \\t.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250.")]
HeaderRow = Annotated[int | None, typer.Option(metavar="N", help="The line of the column names.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The worksheet of an xlsx file.")]
DateOrder = Annotated[str | None, typer.Option(metavar="dmy|mdy", help="How to read 01/02/2024.")]
Missing = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="A cell that means unknown. Repeatable.")
]

_LISTED = 40


def column_names(option: str | None) -> list[str] | None:
    """Return the names that ``--columns`` gives, itself or through a file."""
    if option is None or "," in option:
        return None if option is None else [name.strip() for name in option.split(",")]
    try:
        lines = Path(option).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise InputError(
            f"--columns {option} is neither names with commas between them nor a readable UTF-8 "
            "file with one name a line."
        ) from error
    return [line.strip() for line in lines if line.strip()]


@commands.command()
def init(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="CSV, TSV, gzip, Parquet or xlsx.")
    ],
    target: Annotated[
        str, typer.Option(metavar="COL", help="The column to predict; its number, if no header.")
    ],
    sensitive: Annotated[
        list[str], typer.Option(metavar="COL", help="A sensitive column. Repeatable.")
    ],
    favourable: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE",
            help="The label that a person would want. Repeatable. Without it, regression.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="[default: DATA's name, .toml]"),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    metric: Annotated[str | None, typer.Option(metavar="M", help="[default: dp_gap]")] = None,
    limit: Annotated[float | None, typer.Option(metavar="X", help="The limit to meet.")] = None,
    rule: Annotated[str | None, typer.Option(metavar="R", help="four-fifths or nyc-ll144.")] = None,
    columns: Columns = None,
    missing: Missing = None,
    comment: Comment = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header_row: HeaderRow = None,
    sheet: Sheet = None,
    date_order: DateOrder = None,
    as_json: common.AsJson = False,
) -> None:
    """Write a commented study file for a table, with the guesses filled in."""
    from fairtune.api import study_files

    try:
        written = study_files.init(
            data,
            target=target,
            sensitive=sensitive,
            output=output,
            overwrite=force,
            favourable=favourable,
            metric=metric,
            limit=limit,
            rule=rule,
            columns=column_names(columns),
            missing=missing,
            comment=comment,
            delimiter=delimiter,
            decimal=decimal,
            encoding=encoding,
            header_row=header_row,
            sheet=sheet,
            date_order=date_order,
        )
    except InputError as error:
        raise InputError(as_flags(str(error), _FLAGS.split())) from error
    for warning in written.warnings:
        common.warn(warning)
    if as_json:
        common.say_json(
            {"path": str(written.path), "guesses": written.guesses, "warnings": written.warnings}
        )
        return
    say(f"Wrote {written.path}: a {written.spec.task} of {written.spec.data.target!r}.")
    if written.guesses:
        say("Check these guesses and suggestions in it:")
    for key, reasons in written.guesses.items():
        say(f"  {key}: {' '.join(reasons)}")
    say(f"Next: fairtune check {shlex.quote(str(written.path))}")


@commands.command()
def check(study: common.StudyFile, as_json: common.AsJson = False) -> None:
    """Show how the data is read and whether the target can be confirmed. Trains nothing."""
    from fairtune.api import study_files

    checked = study_files.check(study)
    if as_json:
        common.say_json(checked.to_json())
    else:
        _show(checked)
    for warning in checked.warnings:
        common.warn(warning)
    if not as_json:
        first = "" if checked.confirmable else "act on the warnings, then "
        say(f"Next: {first}fairtune run {shlex.quote(str(study))}")


def _some(names: list[str], most: int = _LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _show_rows(data: Json) -> None:
    for file in data["files"]:
        form = [
            file["format"],
            *(f"{key} {file[key]!r}" for key in ("delimiter", "sheet") if key in file),
        ]
        form += [file["encoding"]] if "encoding" in file else []
        say(f"Read {file['name']}: {file['rows']:,} rows ({', '.join(form)}).")
    for reason, count in data["dropped"].items():
        say(f"Dropped {count:,}: {reason}.")
    split = data["split"]
    how = "at random" if split["kind"] == "random" else f"by {split['kind']} {split['column']}"
    how += f", keeping each {split['by']} together" if split["by"] else ""
    parts = ", ".join(f"{rows:,} {part}" for part, rows in data["parts"].items())
    say(f"Split {data['rows']:,} rows {how}: {parts}.")
    if labels := data["labels"]:
        say(
            f"Target {data['target']}: {_some(labels['favourable'], 8)} is favourable "
            f"({labels['favourable_rows'] / data['rows']:.1%} of rows), "
            f"against {_some(labels['other'], 8)}."
        )
    else:
        say(f"Target {data['target']}: a number, so the task is regression.")


def _show_columns(data: Json) -> None:
    kinds = data["features"] | dict.fromkeys(data["dates"], "date")
    for kind in dict.fromkeys(kinds.values()):
        names = [name for name in kinds if kinds[name] == kind]
        say(f"{kind.capitalize()} features ({len(names)}): {_some(names)}")
    for reason in dict.fromkeys(data["ignored"].values()):
        names = [name for name, why in data["ignored"].items() if why == reason]
        say(f"Not used ({reason}): {_some(names)}")


def _show_groups(data: Json) -> None:
    rows = []
    for attribute, sizes in data["groups"].items():
        if attribute not in data["targeted"]:
            continue
        covered = "as a number" if attribute in data["continuous"] else "yes"
        for group, size in sizes.items():
            left_out = group in data["left_out"].get(attribute, ())
            rows.append((attribute, group, "no" if left_out else covered, size))
        if unknown := data["unknown"][attribute]:
            rows.append((attribute, "(unknown)", "no", unknown))
    say_table(
        ("attribute", "group", "in the target", "rows", "share"),
        [(*cells, f"{size:,}", f"{size / data['rows']:.1%}") for *cells, size in rows],
        left=3,
    )


def _show(checked: Checked) -> None:
    for show in (_show_rows, _show_columns, _show_groups):
        show(checked.data)
        say()
    if checked.predictors:
        measure = checked.predictors[0]["measure"]
        best = (f"{one['feature']} {one['strength']:.2f}" for one in checked.predictors)
        say(f"Strongest single predictors of the target ({measure}): {', '.join(best)}")
    for attribute in dict.fromkeys(one["attribute"] for one in checked.proxies):
        best = (
            f"{one['feature']} {one['auc']:.2f}"
            for one in checked.proxies
            if one["attribute"] == attribute
        )
        say(f"Strongest proxies for {attribute} (AUC; 0.5 is chance): {', '.join(best)}")
    target = checked.spec.target
    side = "at least" if target.metric == "impact_ratio" else "at most"
    outlook = (
        "is large enough to confirm it"
        if checked.confirmable
        else "may not confirm it: see the warnings"
    )
    say(
        f"\nThe target is {target.metric} {side} {target.limit:g}, at {100 * target.confidence:g}% "
        f"confidence. The holdout {outlook}."
    )
