"""Scores and changed decisions beside what truly happened, overall and by group."""

import numpy as np

from fairtune.data.dataset import Rows
from fairtune.explanation.groups import every_group
from fairtune.results.explanation import CalibrationRow, Swapped, SwapRow
from fairtune.tasks import Task
from fairtune.types import Bools, Floats

_MOST_BINS, _ROWS_A_BIN = 10, 50


def calibration_of(rows: Rows, scores: Floats) -> list[CalibrationRow]:
    """Return a row for each group that has labelled rows. Equal scores share a bin."""
    known, found = ~np.isnan(rows.labels) & ~np.isnan(scores), []
    scores, labels, weights = scores[known], rows.labels[known], rows.row_weights()[known]
    units = np.arange(len(scores)) if rows.clusters is None else rows.clusters[known]
    variances = _variances(rows.task, scores, labels, weights)
    for attribute, group, inside in every_group(rows):
        own, count = inside[known] * weights, round(inside[known].sum())
        if not own.any():
            continue
        bins = int(np.clip(count // _ROWS_A_BIN, 1, _MOST_BINS))
        used = own > 0
        edges = np.quantile(
            scores[used], np.arange(1, bins + 1) / bins, weights=own[used], method="inverted_cdf"
        )
        places = np.searchsorted(edges, scores)
        totals, predicted, observed = (
            np.bincount(places, own * one) for one in (1, scores, labels)
        )
        filled, residuals = totals > 0, own * (labels - scores)
        # A bin with few events shows too little noise, so it has at least what its scores imply.
        cells, of_row = np.unique(units * (bins + 1) + places, return_inverse=True)
        seen = np.bincount(cells % (bins + 1), np.bincount(of_row, residuals) ** 2)
        noise = np.maximum(seen, np.bincount(places, inside[known] ** 2 * variances))
        found.append(
            CalibrationRow(
                attribute=attribute,
                group=group,
                rows=count,
                predicted=predicted.sum() / totals.sum(),
                observed=observed.sum() / totals.sum(),
                bins_predicted=(predicted[filled] / totals[filled]).tolist(),
                bins_observed=(observed[filled] / totals[filled]).tolist(),
                error=np.sqrt(noise.sum()) / totals.sum(),
                bins_error=(np.sqrt(noise[filled]) / totals[filled]).tolist(),
            )
        )
    return found


def _variances(task: Task, scores: Floats, labels: Floats, weights: Floats) -> Floats:
    """Return the variance of each row's weighted outcome, if its score is right."""
    if task.is_classification:
        return weights**2 * scores * (1 - scores)
    sizes = weights * scores if task.is_multiplicative else weights**2
    return np.asarray(sizes * ((weights * (labels - scores)) ** 2).sum() / (sizes.sum() or 1.0))


def swaps_of(rows: Rows, selected: Bools, earlier: Bools) -> list[SwapRow]:
    """Return who is newly selected and newly refused, in each group that has rows."""
    weights, labels = rows.row_weights(), np.nan_to_num(rows.labels)

    def swapped(inside: Floats, changed: Bools) -> Swapped:
        own = inside * weights * changed
        judged = own * ~np.isnan(rows.labels)
        return Swapped(
            rows=round(inside[changed].sum()),
            share=own.sum() / (inside @ weights),
            outcome=judged @ labels / judged.sum() if judged.any() else None,
        )

    return [
        SwapRow(
            attribute=attribute,
            group=group,
            rows=round(inside.sum()),
            newly_selected=swapped(inside, selected & ~earlier),
            newly_refused=swapped(inside, earlier & ~selected),
        )
        for attribute, group, inside in every_group(rows)
        if inside @ weights
    ]
