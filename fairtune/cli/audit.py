"""The audit command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairtune.cli import common, flags, study_files
from fairtune.cli.common import say, say_table

if TYPE_CHECKING:
    from fairtune.types import Json

commands = typer.Typer()

#: The terminal shows at most this many groups of an attribute: the least selected.
_LISTED = 40
_SHOWN_METRICS = ("dp_gap", "impact_ratio", "eo_gap", "eodds_gap", "accuracy", "auc", "rmse")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@commands.command()
def audit(
    data: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="CSV, TSV, gzip, Parquet or xlsx.")
    ],
    sensitive: Annotated[list[str], _option("COL", "A sensitive column. Repeatable.")],
    decision: Annotated[str | None, _option("COL", "The decisions. Needs --favourable.")] = None,
    favourable: Annotated[
        list[str] | None,
        _option("VALUE", "The decision, and the true label, that a person would want. Repeatable."),
    ] = None,
    score: Annotated[
        str | None, _option("COL", "The scores. A row above the median is selected.")
    ] = None,
    threshold: Annotated[float | None, _option("X", "Select above this, not the median.")] = None,
    lower_is_favourable: Annotated[
        bool, typer.Option("--lower-is-favourable", help="Select below, as for a risk score.")
    ] = False,
    target: Annotated[str | None, _option("COL", "The true labels.")] = None,
    target_favourable: Annotated[
        list[str] | None, _option("VALUE", "The favourable true label, if it is spelt differently.")
    ] = None,
    rule: Annotated[str | None, _option("R", "four-fifths or nyc-ll144.")] = None,
    metric: Annotated[
        str | None,
        _option("M", "dp_gap (the default), impact_ratio, eo_gap, eodds_gap, ks_gap, cvm."),
    ] = None,
    limit: Annotated[float | None, _option("X", "The limit, which gives a verdict.")] = None,
    confidence: Annotated[float | None, _option("X", "[default: 0.95]")] = None,
    intersect: Annotated[
        bool, typer.Option("--intersect", help="Judge the combinations of groups too.")
    ] = False,
    min_group_share: Annotated[
        float | None, _option("X", "Show smaller groups, but do not judge them.")
    ] = None,
    by: Annotated[str | None, _option("COL", "Judge each category, such as a job, apart.")] = None,
    weight: Annotated[str | None, _option("COL", "Sampling weights.")] = None,
    continuous: Annotated[
        list[str] | None, _option("COL", "A sensitive column that is a measure. Repeatable.")
    ] = None,
    bins: Annotated[
        list[str] | None, _option("N|COL=CUT,…", "Groups of equal size, or cuts, for a measure.")
    ] = None,
    missing: Annotated[
        list[str] | None, _option("[COL=]VALUE", "A cell that means unknown. Repeatable.")
    ] = None,
    recode: Annotated[
        list[str] | None, _option("COL:OLD=NEW", "Rename a value or merge groups. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        _option("COL=VALUE", "Rows to audit; also COL!=VALUE and COL=MIN..MAX. Repeatable."),
    ] = None,
    study: Annotated[
        Path | None, _option("FILE", "Take missing, recode, keep and bins from a study file.")
    ] = None,
    source: Annotated[str | None, _option("TEXT", "Where the data is from.")] = None,
    period: Annotated[str | None, _option("TEXT", "The time that the data covers.")] = None,
    out: Annotated[Path | None, _option("DIR", "Write audit.html and audit.json here.")] = None,
    columns: study_files.Columns = None,
    comment: study_files.Comment = None,
    delimiter: study_files.Delimiter = None,
    decimal: study_files.Decimal = None,
    encoding: study_files.Encoding = None,
    header_row: study_files.HeaderRow = None,
    sheet: study_files.Sheet = None,
    date_order: study_files.DateOrder = None,
    as_json: common.AsJson = False,
) -> None:
    """Compare groups on the decisions or scores of any model or person."""
    from fairtune.api.auditing import audit_table

    used = filter(None, (*sensitive, decision, score, target, by, weight))
    keys = {
        "sensitive": sensitive,
        "decision": decision,
        "favourable": favourable,
        "score": score,
        "threshold": threshold,
        "lower_is_favourable": lower_is_favourable,
        "target": target,
        "target_favourable": target_favourable,
        "rule": rule,
        "metric": metric,
        "limit": limit,
        "confidence": confidence,
        "intersect": intersect or None,
        "min_group_share": min_group_share,
        "by": by,
        "weight": weight,
        "continuous": continuous,
        "bins": flags.bins(bins or ()),
        "missing": flags.missing(missing or (), used),
        "recode": flags.recode(recode or ()),
        "keep": flags.keep(keep or ()),
        "source": source,
        "period": period,
        "columns": study_files.column_names(columns),
        "comment": comment,
        "delimiter": delimiter,
        "decimal": decimal,
        "encoding": encoding,
        "header_row": header_row,
        "sheet": sheet,
        "date_order": date_order,
    }
    with flags.naming(keys):
        found = audit_table(data, study, keys)
    for warning in found["warnings"]:
        common.warn(flags.as_flags(warning, keys))
    page = found.save(out) if out else None
    if as_json:
        common.say_json(found.to_json())
    else:
        _show(found.to_json())
        say(found.summary())
    if page:
        common.tell(f"Wrote {page} and {page.with_suffix('.json')}.")
    if found.verdict not in (None, "confirmed"):
        raise typer.Exit(common.NOT_CONFIRMED)


def _show(audit: Json) -> None:
    from fairtune.metrics import METRICS
    from fairtune.report.audit.tables import category_table
    from fairtune.report.numbers import fixed

    if audit["categories"]:
        say("Over all categories:\n")
    for name in audit["unknown"]:
        _show_groups(audit, name)
    for name in (name for name in _SHOWN_METRICS if name in audit["metrics"]):
        figure = audit["undefined"].get(name)
        figure = f"undefined. {figure}" if figure else fixed(audit["metrics"][name])
        say(f"{METRICS[name].title + ' (' + name + ')':<56} {figure}")
    say()
    if audit["categories"]:
        table = category_table(audit)
        say_table(table.columns, [list(map(str, row.cells)) for row in table.rows])
        say()


def _show_groups(audit: Json, name: str) -> None:
    from fairtune.report.audit.verdict import rate_title
    from fairtune.report.numbers import count, fixed, interval, level, listing, p_value, percent

    target, rows = audit["target"], [row for row in audit["groups"] if row["attribute"] == name]
    limit = target["limit"] if target["metric"] == "impact_ratio" else None
    filled = [row for row in rows if row["selection_rate"] is not None]
    notes = [f"Unknown: {count(unknown)}."] if (unknown := audit["unknown"][name]) else []
    if len(filled) > _LISTED:
        notes.append(f"These are the {_LISTED} least selected of {len(filled)} groups.")
        filled = sorted(filled, key=lambda row: row["selection_rate"])[:_LISTED]
    if empty := [row["group"] for row in rows if row["selection_rate"] is None]:
        notes.append(f"No rows, so undefined: {listing(empty)}.")
    judged = any(row["in_target"] for row in rows)
    if not judged:
        notes.append("Combinations are shown, and judged only with --intersect.")
    elif not all(row["in_target"] for row in filled):
        notes.append(f"* Under {level(target['min_group_share'])} of the rows, so not judged.")
    lines = [
        [
            row["group"] + " *" * (judged and not row["in_target"]),
            count(row["rows"]),
            percent(row["selection_rate"]),
            "undefined" if row["impact_ratio"] is None else fixed(row["impact_ratio"], limit=limit),
            "reference"
            if row["reference"] == row["group"]
            else interval(row["impact_ratio_interval"], lambda end: fixed(end, 2)),
            p_value(row["p_value"]),
        ]
        for row in filled
    ]
    spread = f"{level(target['confidence'])} interval"
    say_table([name, "Rows", rate_title(audit), "Impact ratio", spread, "p-value"], lines)
    say("".join(f"{note}\n" for note in notes))
