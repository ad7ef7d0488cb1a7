"""An explanation from start to end."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fairtune.data.dataset import Features, Rows
from fairtune.explanation.curves import effects_of
from fairtune.explanation.groups import membership, widest_pair
from fairtune.explanation.performance import calibration_of, swaps_of
from fairtune.explanation.scored import Scored
from fairtune.explanation.shares import gap_shares
from fairtune.models.incumbent import Corrected
from fairtune.models.matching import matching_thresholds
from fairtune.models.saved import SavedModel
from fairtune.results.explanation import AttributeGap, ExplanationResult, ModelRole, SwapRow
from fairtune.types import Ints

#: How many rows are scored for all shares of the gap together, which takes about a second.
QUICK = 100_000
#: How many features get a curve, and how many of those are chosen by their share of a gap.
_MAIN, _DRIVERS = 6, 3


def explain_rows(
    model: SavedModel,
    rows: Rows,
    baseline: SavedModel | None = None,
    *,
    baseline_features: Features | None = None,
    probed: Features | None = None,
    budget: int = QUICK,
) -> ExplanationResult:
    """Explain a model beside a baseline, and beside the incumbent if the rows have its score.

    ``baseline_features`` are for a baseline that reads the table in another way than the model.
    The effects are measured on the ``probed`` rows, or else on rows that are drawn by weight.
    """
    models: dict[ModelRole, Scored] = {"model": Scored(model, rows.features)}
    if baseline:
        models["baseline"] = Scored(baseline, baseline_features or rows.features)
    attributes, main = _gaps(models, rows, budget)
    scores = {role: one.model.shown(one.scores) for role, one in models.items()}
    if rows.task.sign < 0:
        rows = replace(rows, labels=-rows.labels, task=rows.task.upright)
    selected = models["model"].selected
    swaps: dict[ModelRole, list[SwapRow]] = {}
    if baseline:
        swaps["baseline"] = swaps_of(rows, selected, models["baseline"].selected)
    if rows.incumbent is not None and (known := ~np.isnan(rows.incumbent)).any():
        some, theirs = rows.take(known), rows.incumbent[known]
        earlier = theirs > matching_thresholds(some, theirs, selected[known], model.own_thresholds)
        swaps["incumbent"] = swaps_of(some, selected[known], earlier)
        if rows.task.is_classification and theirs.min() >= 0 and theirs.max() <= 1:
            scores["incumbent"] = rows.incumbent
    calibration = {role: calibration_of(rows, one) for role, one in scores.items()}
    starts = {
        role: one.model.schema.numeric[one.model.scorer.start.column]
        for role, one in models.items()
        if isinstance(one.model.scorer, Corrected)
    }
    drawn: Ints | slice = slice(None)
    if rows.weights is not None:
        drawn = np.random.default_rng(0).choice(
            len(rows), len(rows), p=rows.weights / rows.weights.sum()
        )
    curves = {r: Scored(s.model, probed or s.features.take(drawn)) for r, s in models.items()}
    return ExplanationResult(
        task=rows.task.kind,
        direction=model.schema.task.direction,
        multiplicative=rows.task.is_multiplicative,
        rows=len(rows),
        attributes=attributes,
        effects=effects_of(curves, main),
        calibration={role: found for role, found in calibration.items() if found},
        swaps=swaps,
    ).of_corrections(starts)


def _gaps(
    models: Mapping[ModelRole, Scored], rows: Rows, budget: int
) -> tuple[dict[str, AttributeGap], list[str]]:
    """Return each attribute's gap, and the features that make the gaps or move scores most.

    A vector or a text is not among those, since it has no values to draw a curve along.
    """
    targeted, weights = [one for one in rows.sensitive if one.targeted], rows.row_weights()
    first, each = models.get("baseline", models["model"]), budget // (len(targeted) * len(models))
    gaps, driving, moving = {}, Counter[str](), Counter[str]()
    for attribute in targeted:
        sign = first.model.schema.sign
        if (pair := widest_pair(attribute, first.log_odds * sign, weights)) is None:
            continue
        pair = pair[::sign]  # type: ignore[assignment]
        high, low = (membership(attribute, group) * weights for group in pair)
        shares = {}
        for role, scored in models.items():
            shares[role], sizes = gap_shares(scored, high, low, each)
            moving.update(sizes)
            driving.update({name: abs(share) for name, share in shares[role].features.items()})
        gaps[attribute.name] = AttributeGap(
            **dict(shares["model"]),
            pair=[attribute.groups[group] for group in pair],
            estimated=attribute.estimated,
            baseline=shares.get("baseline"),
        )
    ranked = dict.fromkeys(
        name for name, size in (*driving.most_common(_DRIVERS), *moving.most_common()) if size
    )
    schema = models["model"].model.schema
    return gaps, [name for name in ranked if name in (*schema.own_numbers, *schema.categorical)][
        :_MAIN
    ]
