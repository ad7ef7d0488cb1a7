"""The groups side by side."""

from dataclasses import replace

import numpy as np

from fairtune.metrics import proportions
from fairtune.metrics.cohorts import Cohort, defined
from fairtune.metrics.effective_size import Cells, Rates, t_score
from fairtune.metrics.outcomes import Outcomes, Sensitive
from fairtune.results.figures import Densities, GroupDensity, GroupRow
from fairtune.types import Bools, Floats, Ints, Json

#: The figures that come with an interval, under the key ``NAME_interval``.
_FIGURES = (
    "selection_rate",
    "impact_ratio",
    "true_positive_rate",
    "false_positive_rate",
    "precision",
    "mean_score",
)


class _Table:
    """The rows of one attribute, filled in a column at a time."""

    def __init__(self, outcomes: Outcomes, attribute: Sensitive, alpha: float) -> None:
        self.outcomes, self.attribute, self.alpha = outcomes, attribute, alpha
        self.everyone = Cohort.of(outcomes, attribute, None, every=True)
        known, count = attribute.codes >= 0, len(attribute.groups)
        rows = np.bincount(attribute.codes[known], minlength=count)
        selected = np.bincount(attribute.codes[known], outcomes.selected[known], count)
        shares = np.zeros(count)
        shares[self.everyone.groups] = (
            self.everyone.members.totals / self.everyone.members.totals.sum()
        )
        self.rows: list[Json] = [
            {
                "attribute": attribute.name,
                "group": name,
                "rows": int(rows[group]),
                "share": float(shares[group]),
                "in_target": bool(attribute.in_target[group]),
                "selected": int(selected[group]),
                **{key: None for figure in _FIGURES for key in (figure, f"{figure}_interval")},
                "reference": None,
                "p_value": None,
            }
            for group, name in enumerate(attribute.groups)
        ]

    def fill(self, figure: str, groups: Ints, values: Floats, low: Floats, high: Floats) -> None:
        for group, value, *ends in zip(groups, values, low, high, strict=True):
            self.rows[group][figure] = defined(value)
            if np.isfinite(ends).all():
                self.rows[group][f"{figure}_interval"] = [float(end) for end in ends]

    def add_rate(self, figure: str, cohort: Cohort, hits: Bools) -> Rates:
        rates = Rates.of(cohort.members, hits, self.alpha)
        ends = proportions.wilson(rates.rates, rates.sizes, self.alpha)
        self.fill(figure, cohort.groups, rates.rates, *ends)
        return rates

    def add_ratios(self, rates: Rates) -> None:
        """Compare each group with the highest one in the target, or the highest of all."""
        groups = self.everyone.groups
        eligible = np.array(self.attribute.in_target)[groups] | (not self.attribute.targeted)
        top = int(np.argmax(rates.rates * eligible))
        if not eligible[top] or rates.rates[top] == 0:
            return
        others = np.delete(np.arange(len(groups)), top)
        pairs = rates.pairs(others, np.full_like(others, top))
        low = proportions.ratio_lower(pairs, self.alpha)
        high = proportions.ratio_upper(pairs, self.alpha)
        self.fill("impact_ratio", groups[others], pairs.low / pairs.high, low, high)
        self.rows[groups[top]]["impact_ratio"] = 1.0
        for group, p in zip(groups[others], proportions.equality_p_values(pairs), strict=True):
            self.rows[group]["p_value"] = float(p)
        for group in groups:
            self.rows[group]["reference"] = self.everyone.names[top]

    def add_mean_scores(self) -> None:
        cohort, cells = self.everyone, Cells.of(self.everyone.members)
        means = cohort.members.means(cohort.scores)
        spare = np.where(cells.counts > 1 + 1e-9, cells.counts - 1, np.nan)
        variances = (
            cells.variances(cells.errors(cohort.members, cohort.scores)) * cells.counts / spare
        )
        reach = t_score(self.alpha, cells.counts) * np.sqrt(variances)
        self.fill("mean_score", cohort.groups, means, means - reach, means + reach)

    def add_error_rates(self) -> None:
        outcomes = self.outcomes
        for figure, label in (("true_positive_rate", 1), ("false_positive_rate", 0)):
            cohort = Cohort.of(outcomes, self.attribute, label, every=True)
            self.add_rate(figure, cohort, cohort.selected)
        judged = outcomes.selected & (outcomes.having(1) | outcomes.having(0))
        chosen = replace(self.attribute, codes=np.where(judged, self.attribute.codes, -1))
        cohort = Cohort.of(outcomes, chosen, None, every=True)
        self.add_rate("precision", cohort, outcomes.having(1)[cohort.rows])


def _reason(row: Json, *, labelled: bool) -> str | None:
    if row["selection_rate"] is None:
        return "Every row here has weight 0." if row["rows"] else "No rows are in this group."
    causes = {"impact_ratio": "No impact ratio: nobody in the compared groups is selected."}
    if labelled:
        causes |= {
            "true_positive_rate": "No true positive rate: no true label here is favourable.",
            "false_positive_rate": "No false positive rate: no true label here is unfavourable.",
            "precision": "No precision: nobody here with a known label is selected.",
        }
    return " ".join(cause for figure, cause in causes.items() if row[figure] is None) or None


def group_rows(outcomes: Outcomes, confidence: float) -> list[GroupRow]:
    """Return a row for each group of each attribute. Rows without a score are left out."""
    outcomes = outcomes.scored()
    labelled = outcomes.labels is not None and outcomes.task == "classification"
    rows: list[GroupRow] = []
    for attribute in outcomes.sensitive:
        table = _Table(outcomes, attribute, (1 - confidence) / 2)
        if len(table.everyone.rows):
            everyone = table.everyone
            table.add_ratios(table.add_rate("selection_rate", everyone, everyone.selected))
            table.add_mean_scores()
            if labelled:
                table.add_error_rates()
        rows += [GroupRow(**row, reason=_reason(row, labelled=labelled)) for row in table.rows]
    return rows


def group_table(outcomes: Outcomes, confidence: float = 0.95) -> list[Json]:
    """Return a row for each group, in the target or not, as ``groups`` in ``result.json``.

    Args:
        outcomes: The rows to describe.
        confidence: Of the two-sided intervals.
    """
    return [row.to_json() for row in group_rows(outcomes, confidence)]


def _edges(scores: Floats, bins: int) -> Floats:
    low, high = (float(scores.min()), float(scores.max())) if len(scores) else (0.0, 1.0)
    if high - low < bins and np.array_equal(scores, np.round(scores)):
        return np.arange(low - 0.5, high + 1)  # a bin for each decile or decision
    if low >= 0 and high <= 1:
        return np.linspace(0, 1, bins + 1)
    return np.histogram_bin_edges(scores, bins)


def _histograms(cohort: Cohort, edges: Floats) -> dict[str, list[float]]:
    bins, count = len(edges) - 1, len(cohort.groups)
    cells = cohort.members.codes * bins + np.searchsorted(edges[1:-1], cohort.scores, side="right")
    weights = np.bincount(cells, cohort.members.weights, count * bins).reshape(count, bins)
    shares = np.round(weights / cohort.members.totals[:, None], 4)
    return dict(zip(cohort.names, shares.tolist(), strict=True))


def densities_of(outcomes: Outcomes, bins: int = 40) -> Densities:
    outcomes = outcomes.scored()
    edges = _edges(np.asarray(outcomes.scores, dtype=np.float64), bins)
    groups: list[GroupDensity] = []
    for attribute in outcomes.sensitive:
        everyone, favourable = (
            _histograms(Cohort.of(outcomes, attribute, label, every=True), edges)
            for label in (None, 1)
        )
        groups += [
            GroupDensity(
                attribute=attribute.name,
                group=name,
                all=everyone.get(name),
                favourable=favourable.get(name),
            )
            for name in attribute.groups
        ]
    return Densities(edges=edges.tolist(), groups=groups)


def score_densities(outcomes: Outcomes, bins: int = 40) -> Json:
    """Return each group's histogram of scores, as ``densities`` in ``result.json``.

    Args:
        outcomes: The rows to describe.
        bins: The most bins to use.
    """
    return densities_of(outcomes, bins).to_json()
