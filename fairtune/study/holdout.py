"""Describing a study's models on the holdout."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairtune.metrics import (
    Assessment,
    Outcomes,
    assess,
    constant_utility,
    measure,
)
from fairtune.metrics.by_group import densities_of, group_rows
from fairtune.metrics.paired import compare_paired
from fairtune.models.problem import DecisionRule
from fairtune.models.saved import SavedModel
from fairtune.results.figures import PairedDifference
from fairtune.results.record import Record
from fairtune.results.study import HoldoutFigures, Incumbent, ModelFigures, SelectedModel
from fairtune.spec.rules import RULES
from fairtune.study.candidates import Candidate
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StoredModel

_UNTESTED = "No model came within the limit on the validation rows, so none was tested."


class Holdout:
    """Making one reads the holdout, so the candidates and their order must be fixed by then."""

    def __init__(self, dataset: StoredDataset) -> None:
        self._dataset, self._spec, self._rows = dataset, dataset.spec, dataset.holdout
        self._scored: dict[StoredModel, tuple[SavedModel, Outcomes]] = {}

    def scored(self, candidate: Candidate) -> tuple[SavedModel, Outcomes]:
        """Return a model as ``predict`` will load it, and what it does on the holdout."""
        if candidate.model not in self._scored:
            model = candidate.model.load(self._dataset.storage)
            self._scored[candidate.model] = model, model.outcomes(self._rows)
        return self._scored[candidate.model]

    def outcomes(self, candidate: Candidate) -> Outcomes:
        return self.scored(candidate)[1]

    def figures(self, candidate: Candidate) -> ModelFigures:
        model, outcomes = self.scored(candidate)
        validation = model.outcomes(self._dataset.problem.validation)
        return ModelFigures(
            **dict(candidate.origin),
            **_given(self._by_group(outcomes)),
            threshold=model.threshold,
            validation=measure(validation, self._spec.target.metric),
            densities=densities_of(outcomes),
        )

    def selected(
        self, delivered: Candidate, test: Assessment | None, baseline: Candidate, fingerprint: str
    ) -> SelectedModel:
        """Describe the delivered model. Without a ``test`` it has estimates and no bounds."""
        spec, outcomes, figures = self._spec, self.outcomes(delivered), self.figures(delivered)
        found = (test or _without_bounds(assess(spec.target, outcomes))).record()
        useful, constant = figures.holdout[spec.utility], constant_utility(spec.utility, outcomes)
        return SelectedModel(
            **_given(figures),
            fingerprint=fingerprint,
            tested=test is not None,
            bound=found.bound,
            opposite_bound=found.opposite,
            by_attribute=found.by_attribute,
            reason=found.reason,
            rows_needed=found.rows_needed,
            constant_utility=constant,
            beats_constant=None if useful is None or constant is None else useful > constant,
            against_baseline=self._difference(outcomes, self.outcomes(baseline)),
        )

    def incumbent(self, delivered: Candidate) -> Incumbent | None:
        """Set today's model beside the delivered one, selecting the same share of the same rows."""
        column, scores = self._spec.data.incumbent, self._rows.incumbent
        if column is None or scores is None or not (scored := ~np.isnan(scores)).any():
            return None
        rows, scores = self._rows.take(scored), scores[scored]
        ours = self.outcomes(delivered).take(np.flatnonzero(scored))
        rate = float(np.average(ours.selected, weights=rows.weights))
        threshold = DecisionRule(selection_rate=rate).threshold_for(scores, rows.weights)
        theirs = rows.outcomes(scores, threshold)
        return Incumbent(
            **_given(self._by_group(theirs)),
            column=column,
            rows=len(rows),
            rows_unscored=len(self._rows) - len(rows),
            delivered_selection_rate=rate,
            delivered_against=self._difference(ours, theirs),
        )

    def _by_group(self, outcomes: Outcomes) -> HoldoutFigures:
        target, rule = self._spec.target, self._spec.fairness.rule
        groups = group_rows(outcomes, target.confidence)
        figures = HoldoutFigures(holdout=measure(outcomes, target.metric), groups=groups)
        if not (rule and RULES[rule].scoring_rates):
            return figures
        above_median = replace(outcomes, selected=outcomes.scores > np.median(outcomes.scores))
        scoring_groups = group_rows(above_median, target.confidence)
        return figures.model_copy(update={"scoring_groups": scoring_groups})

    def _difference(self, first: Outcomes, second: Outcomes) -> PairedDifference:
        spec, target = self._spec, self._spec.target
        return compare_paired(first, second, spec.utility, target.metric, target.confidence)


def _given(record: Record) -> dict[str, Any]:
    """Return a record's fields for one that extends it. What was never given stays so."""
    return {name: value for name, value in record if name in record.model_fields_set}


def _without_bounds(assessment: Assessment) -> Assessment:
    by_attribute = {
        name: figures | {"bound": None, "bound_pair": None}
        for name, figures in assessment.by_attribute.items()
    }
    return Assessment(assessment.value, None, None, False, False, by_attribute, _UNTESTED)
