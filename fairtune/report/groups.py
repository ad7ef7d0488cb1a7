"""The groups of each attribute, as tables and charts of one model or of several side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fairtune.report.axes import Axis
from fairtune.report.charts import BASELINE, DELIVERED, Chart, Dot, DotPlot, Style, series
from fairtune.report.numbers import (
    PERCENT,
    count,
    fixed,
    interval,
    p_value,
    percent,
    significant,
)
from fairtune.report.tables import Cell
from fairtune.types import Json

_ERROR_RATES = {
    "true_positive_rate": "True positive rate",
    "false_positive_rate": "False positive rate",
    "precision": "Precision",
}
#: A chart shows the largest groups only; the table has them all.
_MOST_DOTS, _MOST_CURVES = 16, 6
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
        sizes = {
            group: max(r["rows"] for r in rows.values()) for group, rows in self.groups.items()
        }
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_DOTS]
        rows = [
            (group, [self._dot(model, row) for model, row in models.items()])
            for group, models in self.groups.items()
            if group in largest
        ]
        ends = [end for _, dots in rows for dot in dots for end in dot.ends or ()]
        axis = Axis.linear(self.rate_title, [0, *ends], PERCENT.tick)
        note = f"The {_MOST_DOTS} largest groups." if len(sizes) > _MOST_DOTS else ""
        return DotPlot(f"{self.rate_title}s by {self.name}", axis, rows, note)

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
        empty = [group for group in groups if group not in filled]
        arranged.append(Attribute(name, filled, empty, limit, rate_title))
    return arranged


def density_chart(
    title: str,
    densities: Json,
    attribute: Attribute,
    rows: str = "all",
    threshold: float | None = None,
) -> Chart | None:
    """Draw ``metrics.score_densities`` for ``all`` or the ``favourable`` rows, if any."""
    sizes = {g: max(r["rows"] for r in models.values()) for g, models in attribute.groups.items()}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_CURVES]
    curves = {
        entry["group"]: entry[rows]
        for entry in densities["groups"]
        if entry["attribute"] == attribute.name and entry[rows] and entry["group"] in largest
    }
    if not curves:
        return None
    edges = densities["edges"]
    middles = [(low + high) / 2 for low, high in pairwise(edges)]
    chart = Chart(
        title,
        Axis.linear("Score", [*edges, threshold]),
        Axis.linear(
            "Share of the group in each score band", [0, *map(max, curves.values())], PERCENT.tick
        ),
        f"The {_MOST_CURVES} largest groups." if len(sizes) > _MOST_CURVES else "",
    )
    chart.rule("Threshold", x=threshold)
    for group, shares in curves.items():
        chart.line(middles, shares, series(largest.index(group)), group or " ")
    return chart
