"""The tables of means and standard deviations, for the page and for the terminal."""

import statistics

from fairtune.fairness.catalogue import METRICS
from fairtune.report.comparison.view import ComparisonView, heading
from fairtune.report.html_table import Cell, Row, Table
from fairtune.report.numbers import MINUS, MISSING, exact, plural
from fairtune.results.comparison import MethodMeans, StrengthMeans

_MOST_COLUMNS = 6


def _cell(view: ComparisonView, row: MethodMeans | StrengthMeans, name: str) -> Cell:
    mean, sd, change = view.written(row, name)
    return Cell(mean or MISSING, (f"±\u00a0{sd}\n{change}" if sd else change).strip())


def _main_row(view: ComparisonView, row: MethodMeans) -> Row:
    method, strengths, remarks = view.methods[row.method], "", []
    if any(row.lambdas):
        ends = sorted({min(row.lambdas), max(row.lambdas)})
        strengths = f", λ = {' to '.join(map(exact, ends))}"
    if missing := view.result.splits - row.splits:
        remarks.append(f"In {plural(missing, 'split')}, every model collapsed or failed.")
    if method.penalty == "post_eodds":
        remarks.append("A reference only: it reads the group to decide, and decides partly by lot.")
    cells = [_cell(view, row, name) for name in view.headline]
    return Row(
        [Cell(method.title, row.method + strengths), *cells, f"{row.within_limit} of {row.splits}"],
        remark=" ".join(remarks),
    )


def main_table(view: ComparisonView) -> Table:
    return Table(
        f"Holdout figures over {plural(view.result.splits, 'split')}",
        ["Method", *map(heading, view.headline), "Within the limit"],
        [_main_row(view, row) for row in view.result.table],
        "Under each mean are its standard deviation and its change relative to no penalty."
        if view.result.splits > 1
        else "Under each figure is its change relative to no penalty.",
    )


def other_tables(view: ComparisonView) -> list[Table]:
    """Return the metrics that the main table leaves out, a few at a time."""
    rows = view.result.table
    left = [n for n in METRICS if n not in view.headline and any(n in row.figures for row in rows)]
    parts = [left[start : start + _MOST_COLUMNS] for start in range(0, len(left), _MOST_COLUMNS)]
    return [
        Table(
            f"Further metrics, {number} of {len(parts)}",
            ["Method", *(METRICS[name].title for name in names)],
            [Row([row.method, *(_cell(view, row, name) for name in names)]) for row in rows],
        )
        for number, names in enumerate(parts, 1)
    ]


def strength_table(view: ComparisonView, label: str) -> Table:
    """Return one method's figures at each λ."""
    rows = []
    for row in view.curve(label):
        counts = {"collapsed": row.collapsed, "failed": view.result.splits - row.splits}
        remark = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        cells = [_cell(view, row, name) for name in view.headline]
        rows.append(Row([Cell(f"λ = {exact(row.strength)}", remark), *cells]))
    return Table(view.title(label), ["", *map(heading, view.headline)], rows)


def terminal_table(view: ComparisonView) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the main table, narrow enough for a terminal."""
    rows = []
    for row in view.result.table:
        strength = statistics.median_low(row.lambdas or [0])
        cells = [row.method, f"{strength:g}" if strength else "" if row.splits else "no model"]
        for name in (view.utility, view.metric, view.second):
            mean, sd, change = view.written(row, name)
            cells += [f"{mean}±{sd}" if sd else mean, change]
        cells[-1] = f"{row.within_limit}/{row.splits}"  # no room for the last metric's change
        rows.append([cell.replace(MINUS, "-") for cell in cells])
    return ["method", "lambda", view.utility, "", view.metric, "", view.second, "held"], rows
