"""The page's tables of means and standard deviations."""

from collections.abc import Sequence

from fairtune.metrics import METRICS
from fairtune.report.compare.reading import Reading, change, figure, short, span
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import MISSING, capital, exact, plural
from fairtune.types import Json

_MOST_COLUMNS = 6


def _cells(reading: Reading, row: Json, names: Sequence[str]) -> list[Cell]:
    is_baseline, cells = reading.methods[row["method"]]["penalty"] == "none", []
    for name in names:
        if (found := row["figures"].get(name)) is None:
            cells.append(Cell(MISSING))
            continue
        limit = reading.target.limit if name == reading.metric else None
        spread = "" if found["sd"] is None else f"±\u00a0{figure(name, found['sd'])}"
        below = f"{spread}\n{'' if is_baseline else change(found['change'])}"
        cells.append(Cell(figure(name, found["mean"], limit), below.strip()))
    return cells


def _heading(reading: Reading, row: Json) -> Cell:
    strengths = f", λ = {span(row['lambdas'])}" if any(row["lambdas"]) else ""
    return Cell(reading.methods[row["method"]]["title"], row["method"] + strengths)


def _remark(reading: Reading, row: Json) -> str:
    remarks = []
    if missing := reading.result["splits"] - row["splits"]:
        remarks.append(f"In {plural(missing, 'split')}, every model collapsed or failed.")
    if reading.methods[row["method"]]["penalty"] == "post_eodds":
        remarks.append("A reference only: it reads the group to decide, and decides partly by lot.")
    return " ".join(remarks)


def main_table(reading: Reading) -> Table:
    names = reading.headline
    rows = [
        Row(
            [
                _heading(reading, row),
                *_cells(reading, row, names),
                f"{row['within_limit']} of {row['splits']}",
            ],
            remark=_remark(reading, row),
        )
        for row in reading.result["table"]
    ]
    return Table(
        f"Holdout figures over {plural(reading.result['splits'], 'split')}",
        ["Method", *(capital(short(name)) for name in names), "Within the limit"],
        rows,
        "Under each mean are its standard deviation and its change relative to no penalty."
        if reading.result["splits"] > 1
        else "Under each figure is its change relative to no penalty.",
    )


def other_tables(reading: Reading) -> list[Table]:
    """Return the metrics that the main table leaves out, a few at a time."""
    rows = reading.result["table"]
    left = [
        n for n in METRICS if n not in reading.headline and any(n in r["figures"] for r in rows)
    ]
    parts = [left[start : start + _MOST_COLUMNS] for start in range(0, len(left), _MOST_COLUMNS)]
    return [
        Table(
            f"Further metrics, {number} of {len(parts)}",
            ["Method", *(METRICS[name].title for name in names)],
            [Row([row["method"], *_cells(reading, row, names)]) for row in rows],
        )
        for number, names in enumerate(parts, 1)
    ]


def strength_table(reading: Reading, label: str) -> Table:
    """Return one method's figures at each λ."""
    names, rows = reading.headline, []
    for row in reading.of("curves", reading.methods[label]["baseline"]) + reading.of(
        "curves", label
    ):
        failed = reading.result["splits"] - row["splits"]
        counts = {"collapsed": row["collapsed"], "failed": failed}
        remark = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        rows.append(
            Row([Cell(f"λ = {exact(row['lambda'])}", remark), *_cells(reading, row, names)])
        )
    return Table(reading.name(label), ["", *(capital(short(name)) for name in names)], rows)
