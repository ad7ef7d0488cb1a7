"""The page's heat maps, and its pictures of single models."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from fairtune.files import to_json
from fairtune.report.axes import Axis
from fairtune.report.charts import Chart, series
from fairtune.report.compare.reading import Reading, figure, mean, short
from fairtune.report.groups import attributes, density_chart
from fairtune.report.numbers import MISSING, exact, significant
from fairtune.types import Json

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
class Landscape:
    title: str
    #: From the top row down, from 0 to 1.
    shades: list[list[float]]
    note: str


def _shade(value: float, values: Sequence[float]) -> float:
    low, high = min(values), max(values)
    return round((value - low) / (high - low), 2) if high > low else 0.0


def heat_maps(reading: Reading) -> list[HeatMap]:
    """Return λ against a varied key, weight decay if it is one, wherever they form a grid."""
    keys = [varied["key"] for varied in reading.result["vary"] if len(varied["values"]) > 1]
    if not keys:
        return []
    key, grids = "weight_decay" if "weight_decay" in keys else keys[0], defaultdict(list)
    for label in reading.penalised:
        method = reading.methods[label]
        others = [f"{k}={_spelt(v)}" for k, v in method["variant"].items() if k != key]
        grids[", ".join([method["title"], *others])].append(label)
    maps = []
    for title, labels in grids.items():
        cells = {(r["lambda"], label): r for label in labels for r in reading.of("curves", label)}
        strengths = sorted({strength for strength, _ in cells})
        if 2 * len(cells) <= len(strengths) * (len(labels) + 1):  # each has λ of its own
            continue
        columns = [_spelt(reading.methods[label]["variant"][key]) for label in labels]
        for name in (reading.utility, reading.metric):
            known = [v for row in cells.values() if (v := mean(row, name)) is not None]
            rows = {
                exact(strength): [_cell(cells.get((strength, m)), name, known) for m in labels]
                for strength in strengths
            }
            maps.append(HeatMap(f"{title}: {short(name)}", key, columns, rows))
    return maps


def _spelt(value: object) -> str:
    return value if isinstance(value, str) else to_json(value, indent=None)


def _cell(row: Json | None, name: str, known: Sequence[float]) -> tuple[str, float]:
    if row is None or (value := mean(row, name)) is None:
        return MISSING, 0.0
    return figure(name, value) + "*" * bool(row["collapsed"]), _shade(value, known)


def _title(reading: Reading, picture: Json) -> str:
    strength = f", λ = {exact(picture['lambda'])}" if picture["lambda"] else ""
    return reading.name(picture["method"]) + strength


def densities(reading: Reading, rows: str) -> list[Chart]:
    """Return each method's scores by group, for ``all`` or the ``favourable`` rows."""
    charts = []
    for picture in reading.result["pictures"]:
        shown = attributes({"": picture["groups"]})[:_MOST_ATTRIBUTES]
        for attribute in shown:
            title = _title(reading, picture) + (f", by {attribute.name}" if len(shown) > 1 else "")
            charts.append(
                density_chart(title, picture["densities"], attribute, rows, picture["threshold"])
            )
    return [chart for chart in charts if chart]


def embeddings(reading: Reading) -> list[Chart]:
    """Return each method's hidden layer twice: marked by group, and by true outcome."""
    charts = []
    for picture in (picture for picture in reading.result["pictures"] if picture["tsne"]):
        tsne = picture["tsne"]
        groups = [tsne["groups"][code] if code >= 0 else "Unknown" for code in tsne["codes"]]
        if reading.result["data"]["task"] == "classification":
            outcomes = ["Favourable" if label else "Other" for label in tsne["labels"]]
        else:
            middle = statistics.median(tsne["labels"])
            outcomes = ["Upper half" if y > middle else "Lower half" for y in tsne["labels"]]
        for what, kinds in ((tsne["attribute"], groups), ("true outcome", outcomes)):
            x, y = (Axis.linear(f"t-SNE {i}", tsne[side]) for i, side in ((1, "x"), (2, "y")))
            chart = Chart(f"{_title(reading, picture)}, by {what}", x, y)
            for index, (kind, _) in enumerate(Counter(kinds).most_common(_MOST_GROUPS)):
                rows = [row for row, own in enumerate(kinds) if own == kind]
                xs, ys = ([tsne[side][row] for row in rows] for side in ("x", "y"))
                chart.points(xs, ys, series(index), kind)
            if len(set(kinds)) > _MOST_GROUPS:
                chart.note = f"The {_MOST_GROUPS} largest groups."
            charts.append(chart)
    return charts


def landscapes(reading: Reading) -> list[Landscape]:
    found = []
    for picture in (picture for picture in reading.result["pictures"] if picture["landscape"]):
        grid = picture["landscape"]["values"]
        values = [value for row in grid for value in row]
        shades = [
            [round(_shade(value, values) ** 0.5 * _CONTOURS) / _CONTOURS for value in row]
            for row in reversed(grid)
        ]
        ends = (values[len(values) // 2], min(values), max(values))
        note = "{} at the centre; from {} to {}.".format(*(significant(end, 2) for end in ends))
        found.append(Landscape(_title(reading, picture), shades, note))
    return found
