"""The groups of each attribute, as tables and charts of one model or of several side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod

from fairtune.metrics import JOIN
from fairtune.report.axes import Axis
from fairtune.report.charts import BASELINE, DELIVERED, Chart, Dot, DotPlot, Style, series
from fairtune.report.html_table import Cell
from fairtune.report.numbers import (
    PERCENT,
    count,
    fixed,
    interval,
    p_value,
    percent,
    significant,
)
from fairtune.types import Json

_ERROR_RATES = {
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "precision": "Precision",
}
#: A chart shows the largest groups only; the table has them all.
_MOST_DOTS, _MOST_CURVES = 16, 6
#: Past this many possible combinations of groups, those that never occur are not named.
_MOST_COMBINATIONS = 100_000
#: A curve's bins are merged, up to four at a time, until they average this many rows.
_ROWS_IN_BIN = 25
INCUMBENT = Style("c2 large hollow", "triangle")
_STYLES = {"Baseline": BASELINE, "In use today": INCUMBENT}


@dataclass(frozen=True)
class Attribute:
    """One sensitive attribute, for the ``group_table`` macro."""

    name: str
    #: For each group, its row of ``metrics.group_table`` under each model.
    groups: dict[str, dict[str, Json]]
    #: The groups that have no rows.
    empty: list[str]
    #: Impact ratios below this are flagged.
    limit: float | None
    rate_title: str

    @property
    def models(self) -> list[str]:
        return list(next(iter(self.groups.values()), ()))

    @property
    def columns(self) -> list[str]:
        titles = ["Selected", self.rate_title, "Impact ratio", "p-value"]
        return titles + ([*_ERROR_RATES.values()] if self._labelled else ["Mean score"])

    def cells(self, row: Json) -> list[Cell]:
        ratio, limit = row["impact_ratio"], self.limit if row["in_target"] else None
        highest = row["reference"] == row["group"]
        ends = interval(row["impact_ratio_interval"], lambda end: fixed(end, 2, limit=limit))
        cells = [
            Cell(count(row["selected"])),
            _rate(row, "selection_rate"),
            Cell(
                "undefined" if ratio is None else fixed(ratio, 2, limit=limit),
                "reference" if highest else ends,
                flagged=ratio is not None and limit is not None and ratio < limit,
            ),
            Cell(p_value(row["p_value"])),
        ]
        if self._labelled:
            return cells + [_rate(row, figure) for figure in _ERROR_RATES]
        mean = significant(row["mean_score"]), interval(row["mean_score_interval"], significant)
        return [*cells, Cell(*mean)]

    def rate_chart(self) -> DotPlot:
        """Return each group's selection rate, with its interval."""
        shown = set(self.by_size[:_MOST_DOTS]) | self._extremes
        rows = [
            (group, [self._dot(model, row) for model, row in models.items()])
            for group, models in self.groups.items()
            if group in shown
        ]
        ends = [end for _, dots in rows for dot in dots for end in dot.ends or ()]
        axis = Axis.linear(self.rate_title, [0, *ends], PERCENT.tick)
        note = f"The {_MOST_DOTS} largest groups, and the target's lowest and highest rates."
        note = note if len(shown) < len(self.groups) else ""
        return DotPlot(f"{self.rate_title}s by {self.name}", axis, rows, note)

    def size(self, group: str) -> int:
        return int(max(row["rows"] for row in self.groups[group].values()))

    @property
    def by_size(self) -> list[str]:
        return sorted(self.groups, key=self.size, reverse=True)

    @property
    def _extremes(self) -> set[str]:
        """The target's least and most selected groups, under the last model."""
        rows = [list(models.values())[-1] for models in self.groups.values()]
        rates = sorted(
            (r["selection_rate"], r["group"])
            for r in rows
            if r["in_target"] and r["selection_rate"] is not None
        )
        return {group for _, group in rates[:1] + rates[-1:]}

    @property
    def _labelled(self) -> bool:
        rows = (row for models in self.groups.values() for row in models.values())
        return any(row[figure] is not None for row in rows for figure in _ERROR_RATES)

    def _dot(self, model: str, row: Json) -> Dot:
        rate, name = row["selection_rate"], model if len(self.models) > 1 else ""
        style = _STYLES.get(model, DELIVERED)
        return Dot(rate, row["selection_rate_interval"], style, percent(rate), name)


def _rate(row: Json, figure: str) -> Cell:
    if row[figure] is None:
        return Cell("undefined")
    return Cell(percent(row[figure]), interval(row[f"{figure}_interval"], PERCENT.bare))


def attributes(
    models: Mapping[str, Sequence[Json]],
    *,
    limit: float | None = None,
    rate_title: str = "Selection rate",
) -> list[Attribute]:
    """Arrange the ``metrics.group_table`` of each named model by attribute."""
    found: dict[str, dict[str, dict[str, Json]]] = {}
    for model, rows in models.items():
        for row in rows:
            found.setdefault(row["attribute"], {}).setdefault(row["group"], {})[model] = row
    arranged = []
    for name, groups in found.items():
        filled = {g: rows for g, rows in groups.items() if any(r["rows"] for r in rows.values())}
        empty = [group for group in _possible(name, found) if group not in filled]
        arranged.append(Attribute(name, filled, empty, limit, rate_title))
    return arranged


def _possible(name: str, groups: Mapping[str, Mapping[str, object]]) -> list[str]:
    """Return an attribute's groups; for a combination, those that never occur as well."""
    parts = {other: names for other, names in groups.items() if other != name}
    if JOIN.join(parts) != name or prod(map(len, parts.values())) > _MOST_COMBINATIONS:
        return list(groups[name])
    return [JOIN.join(names) for names in product(*parts.values())]


def density_chart(
    title: str,
    densities: Json,
    attribute: Attribute,
    rows: str = "all",
    threshold: float | None = None,
) -> Chart | None:
    """Draw ``metrics.score_densities`` for ``all`` or the ``favourable`` rows, if any."""
    largest = attribute.by_size[:_MOST_CURVES]
    curves = {
        entry["group"]: entry[rows]
        for entry in densities["groups"]
        if entry["attribute"] == attribute.name and entry[rows] and entry["group"] in largest
    }
    if not curves:
        return None
    bins, fewest = len(densities["edges"]) - 1, min(map(attribute.size, curves))
    widths = [width for width in (1, 2, 4) if bins % width == 0 and (width == 1 or bins > 20)]
    width = next((w for w in widths if fewest * w / bins >= _ROWS_IN_BIN), widths[-1])
    curves = {
        group: [sum(shares[start : start + width]) for start in range(0, bins, width)]
        for group, shares in curves.items()
    }
    edges = densities["edges"][::width]
    middles = [(low + high) / 2 for low, high in pairwise(edges)]
    chart = Chart(
        title,
        Axis.linear("Score", [*edges, threshold]),
        Axis.linear(
            "Share of the group in each score band", [0, *map(max, curves.values())], PERCENT.tick
        ),
        f"The {_MOST_CURVES} largest groups." if len(attribute.groups) > _MOST_CURVES else "",
    )
    chart.rule("Threshold", x=threshold)
    for group, shares in curves.items():
        chart.line(middles, shares, series(largest.index(group)), group or " ")
    return chart
