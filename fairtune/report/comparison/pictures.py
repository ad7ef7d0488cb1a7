"""The page's heat maps, and its pictures of single models."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fairtune.report.axes import Axis
from fairtune.report.charts import Chart, series
from fairtune.report.comparison.view import ComparisonView, figure, mean, short
from fairtune.report.groups import attributes, density_chart
from fairtune.report.numbers import MISSING, exact, significant
from fairtune.results.comparison import Picture, StrengthMeans, spelt

_MOST_GROUPS, _MOST_ATTRIBUTES = 6, 2
#: A landscape has this many shades, so that their edges are its contours.
_CONTOURS = 8


@dataclass(frozen=True)
class HeatMap:
    title: str
    across: str
    columns: Sequence[str]
    #: For each row's heading, its cells' text and shade from 0 to 1.
    rows: dict[str, list[tuple[str, float]]]


@dataclass(frozen=True)
class ContourMap:
    title: str
    #: From the top row down, from 0 to 1.
    shades: list[list[float]]
    note: str


def _shade(value: float, values: Sequence[float]) -> float:
    low, high = min(values), max(values)
    return round((value - low) / (high - low), 2) if high > low else 0.0


def heat_maps(view: ComparisonView) -> list[HeatMap]:
    """Return λ against a varied key, weight decay if it is one, wherever they form a grid."""
    keys = [varied.key for varied in view.result.vary if len(varied.values) > 1]
    if not keys:
        return []
    key, grids = "weight_decay" if "weight_decay" in keys else keys[0], defaultdict(list)
    for label in view.penalised:
        method = view.methods[label]
        others = [f"{k}={spelt(v)}" for k, v in method.variant.items() if k != key]
        grids[", ".join([method.title, *others])].append(label)
    maps = []
    for title, labels in grids.items():
        cells = {
            (row.strength, row.method): row for row in view.result.curves if row.method in labels
        }
        strengths = sorted({strength for strength, _ in cells})
        if 2 * len(cells) <= len(strengths) * (len(labels) + 1):  # each has λ of its own
            continue
        columns = [spelt(view.methods[label].variant[key]) for label in labels]
        for name in (view.utility, view.metric):
            known = [v for row in cells.values() if (v := mean(row, name)) is not None]
            rows = {
                exact(strength): [_cell(cells.get((strength, m)), name, known) for m in labels]
                for strength in strengths
            }
            maps.append(HeatMap(f"{title}: {short(name)}", key, columns, rows))
    return maps


def _cell(row: StrengthMeans | None, name: str, known: Sequence[float]) -> tuple[str, float]:
    if row is None or (value := mean(row, name)) is None:
        return MISSING, 0.0
    return figure(name, value) + "*" * bool(row.collapsed), _shade(value, known)


def _title(view: ComparisonView, picture: Picture) -> str:
    strength = f", λ = {exact(picture.strength)}" if picture.strength else ""
    return view.title(picture.method) + strength


def densities(view: ComparisonView, rows: str) -> list[Chart]:
    """Return each method's scores by group, for ``all`` or the ``favourable`` rows."""
    charts = []
    for picture in view.result.pictures:
        shown = attributes({"": picture.groups})[:_MOST_ATTRIBUTES]
        for attribute in shown:
            title = _title(view, picture) + (f", by {attribute.name}" if len(shown) > 1 else "")
            charts.append(
                density_chart(title, picture.densities, attribute, rows, picture.threshold)
            )
    return [chart for chart in charts if chart]


def embeddings(view: ComparisonView) -> list[Chart]:
    """Return each method's hidden layer twice: marked by group, and by true outcome."""
    charts = []
    for picture, tsne in ((one, one.tsne) for one in view.result.pictures if one.tsne):
        groups = [tsne.groups[code] if code >= 0 else "Unknown" for code in tsne.codes]
        if view.result.data.task == "classification":
            outcomes = ["Favourable" if label else "Other" for label in tsne.labels]
        else:
            middle = statistics.median(tsne.labels)
            outcomes = ["Upper half" if y > middle else "Lower half" for y in tsne.labels]
        for what, kinds in ((tsne.attribute, groups), ("true outcome", outcomes)):
            x, y = Axis.linear("t-SNE 1", tsne.x), Axis.linear("t-SNE 2", tsne.y)
            chart = Chart(f"{_title(view, picture)}, by {what}", x, y)
            for index, (kind, _) in enumerate(Counter(kinds).most_common(_MOST_GROUPS)):
                rows = [row for row, own in enumerate(kinds) if own == kind]
                xs, ys = ([side[row] for row in rows] for side in (tsne.x, tsne.y))
                chart.points(xs, ys, series(index), kind)
            if len(set(kinds)) > _MOST_GROUPS:
                chart.note = f"The {_MOST_GROUPS} largest groups."
            charts.append(chart)
    return charts


def landscapes(view: ComparisonView) -> list[ContourMap]:
    found = []
    for picture, grid in ((p, p.landscape.values) for p in view.result.pictures if p.landscape):
        values = [value for row in grid for value in row]
        shades = [
            [round(_shade(value, values) ** 0.5 * _CONTOURS) / _CONTOURS for value in row]
            for row in reversed(grid)
        ]
        ends = (values[len(values) // 2], min(values), max(values))
        note = "{} at the centre; from {} to {}.".format(*(significant(end, 2) for end in ends))
        found.append(ContourMap(_title(view, picture), shades, note))
    return found
