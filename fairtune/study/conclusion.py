"""The end of a study: fix the candidates, read the holdout once, and write down the result."""

import platform
from collections.abc import Hashable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from fairtune.data.dataset import Rows
from fairtune.files import plain
from fairtune.jobs import Conclusion, TrialRecord
from fairtune.metrics import (
    Assessment,
    Outcomes,
    assess,
    constant_utility,
    group_table,
    measure,
    paired_difference,
    score_densities,
)
from fairtune.models.problem import DecisionRule
from fairtune.models.saved import SavedModel, fingerprint, unzipped, zipped
from fairtune.spec.rules import RULES
from fairtune.study.confirmation import Candidate, Confirmation, choose_sequence, confirm
from fairtune.training.measurements import complete, is_collapsed
from fairtune.training.stored_dataset import StoredDataset
from fairtune.types import Json
from fairtune.version import __version__

FORMAT = 1
STAGES = ("baseline", "sweep", "constrained")
#: The blob that holds the delivered model's folder.
MODEL = "model.zip"
_LIBRARIES = ("numpy", "scipy", "torch", "lightgbm", "optuna")

_Key = tuple[str, int]


def conclude(stock: StoredDataset) -> Conclusion:
    return _Ending(stock).conclusion()


def _key(trial: TrialRecord) -> _Key:
    return trial.stage, trial.number


class _Ending:
    def __init__(self, stock: StoredDataset) -> None:
        self._stock, self._storage, self._spec = stock, stock.storage, stock.spec
        self._stages = {stage: self._storage.trials(stage) for stage in STAGES}
        sweep = self._storage.plan("sweep")
        self._baseline = TrialRecord(**sweep["baselines"][sweep["leader"]])
        self._usable: dict[Hashable, TrialRecord] = {
            _key(trial): trial
            for trials in self._stages.values()
            for trial in complete(trials)
            if not trial.attrs["collapsed"]
            and not is_collapsed(trial.details, self._baseline.details)
        }
        candidates = [
            Candidate(
                key, trial.details["utility"], trial.details["value"], trial.details["chance"]
            )
            for key, trial in self._usable.items()
            if trial.details["value"] is not None
        ]
        useful = self._worth_having(candidates, sweep["constant_utility"])
        self._sequence = choose_sequence(self._spec.target, useful)
        self._validation = stock.rows("validation")
        # Only now, with the candidates fixed and the look counted, is the holdout read.
        self._looks = self._storage.look()
        self._holdout = stock.rows("holdout")
        self._scored: dict[_Key, tuple[SavedModel, Outcomes]] = {}

    def conclusion(self) -> Conclusion:
        spec = self._spec
        test = confirm(spec.target, self._sequence, lambda c: self._score(self._trial(c))[1])
        delivered = self._trial(test.delivered) if test.delivered else self._fairest()
        rule = spec.fairness.rule
        target = asdict(spec.target) | {"rule": rule and {"name": rule, **asdict(RULES[rule])}}
        plan = self._storage.plan("constrained")
        result = {
            "format": FORMAT,
            "study": spec.name,
            "verdict": test.verdict,
            "target": target,
            "task": spec.task,
            "utility": spec.utility,
            "holdout_looks": self._looks,
            "warnings": self._stock.warnings,
            "data": self._stock.summary,
            "stages": {stage: _counts(trials) for stage, trials in self._stages.items()},
            "calibration": plan["calibration"],
            "search": {key: plan[key] for key in ("gamma", "alpha", "lambda_range")} | plan["arm"],
            "baseline": self._described(self._baseline),
            "selected": None,
            "incumbent": None,
            "candidates": self._candidates(test),
            "trials": [self._row(trial) for trials in self._stages.values() for trial in trials],
            "record": self._record(),
        }
        blobs, keep = {}, {_key(self._baseline)}
        if delivered is not None:
            model, outcomes = self._score(delivered)
            provenance = {
                "study": spec.name,
                "target": asdict(spec.target),
                "verdict": test.verdict,
                "text_labels": self._storage.origin.get("text_labels", False),
            }
            files = replace(model, provenance=provenance).files()
            result["selected"] = self._selected(delivered, test.assessment, fingerprint(files))
            result["incumbent"] = self._incumbent(self._holdout, outcomes)
            blobs[MODEL] = zipped(files)
            keep.add(_key(delivered))
        return Conclusion(plain(result), test.verdict, blobs, frozenset(keep))

    def _worth_having(self, candidates: list[Candidate], constant: float) -> list[Candidate]:
        """Leave out the models near a constant one, if a clearly better one is within the limit.

        They pass easily, but their confirmation is worth little, and the first candidate is
        delivered even if it fails.
        """
        gain = self._baseline.details["utility"] - constant
        within = [c.utility for c in candidates if self._spec.target.allows(c.value)]
        best = max(within, default=constant) - constant
        if best >= gain / 4 > 0:
            return [c for c in candidates if c.utility - constant > best / 3]
        return candidates

    def _trial(self, candidate: Candidate) -> TrialRecord:
        return self._usable[candidate.key]

    def _fairest(self) -> TrialRecord | None:
        def order(trial: TrialRecord) -> tuple[float, float]:
            value = trial.details["value"]
            return np.inf if value is None else self._spec.target.gap(value), -trial.details[
                "utility"
            ]

        return min(self._usable.values(), key=order, default=None)

    def _score(self, trial: TrialRecord) -> tuple[SavedModel, Outcomes]:
        """Return a trial's model, as ``predict`` will load it, and what it does on the holdout."""
        if _key(trial) not in self._scored:
            model = SavedModel.from_files(unzipped(self._storage.model(*_key(trial))))
            self._scored[_key(trial)] = model, model.outcomes(self._holdout)
        return self._scored[_key(trial)]

    def _on_holdout(self, outcomes: Outcomes) -> Json:
        target = self._spec.target
        above_median = replace(outcomes, selected=outcomes.scores > np.median(outcomes.scores))
        figures = {
            "holdout": measure(outcomes, target.metric),
            "groups": group_table(outcomes, target.confidence),
        }
        if self._spec.fairness.rule and RULES[self._spec.fairness.rule].scoring_rates:
            figures["scoring_groups"] = group_table(above_median, target.confidence)
        return figures

    def _described(self, trial: TrialRecord) -> Json:
        model, outcomes = self._score(trial)
        return {
            **_identity(trial),
            "threshold": model.threshold,
            "validation": measure(model.outcomes(self._validation), self._spec.target.metric),
            **self._on_holdout(outcomes),
            "densities": score_densities(outcomes),
        }

    def _selected(self, trial: TrialRecord, tested: Assessment | None, model_hash: str) -> Json:
        spec, outcomes = self._spec, self._score(trial)[1]
        assessment = tested or _untested(assess(spec.target, outcomes))
        described, constant = self._described(trial), constant_utility(spec.utility, outcomes)
        useful = described["holdout"][spec.utility]
        return {
            **described,
            "fingerprint": model_hash,
            "tested": tested is not None,
            "bound": assessment.bound,
            "opposite_bound": assessment.opposite,
            "by_attribute": assessment.by_attribute,
            "reason": assessment.reason,
            "rows_needed": assessment.rows_needed,
            "constant_utility": constant,
            "beats_constant": None if None in (useful, constant) else useful > constant,
            "against_baseline": self._against(outcomes, self._score(self._baseline)[1]),
        }

    def _against(self, delivered: Outcomes, other: Outcomes) -> Json:
        target = self._spec.target
        return paired_difference(
            delivered, other, self._spec.utility, target.metric, target.confidence
        )

    def _incumbent(self, holdout: Rows, delivered: Outcomes) -> Json | None:
        """Set today's model beside the delivered one, selecting the same share of the same rows."""
        if holdout.incumbent is None or not (scored := ~np.isnan(holdout.incumbent)).any():
            return None
        rows, scores = holdout.take(scored), holdout.incumbent[scored]
        ours = delivered.take(np.flatnonzero(scored))
        rate = float(np.average(ours.selected, weights=rows.weights))
        threshold = DecisionRule(selection_rate=rate).threshold_for(scores, rows.weights)
        theirs = rows.outcomes(scores, threshold)
        return {
            "column": self._spec.data.incumbent,
            "rows": len(rows),
            "rows_unscored": len(holdout) - len(rows),
            "delivered_selection_rate": rate,
            **self._on_holdout(theirs),
            "delivered_against": self._against(ours, theirs),
        }

    def _candidates(self, test: Confirmation) -> list[Json]:
        """Return the sequence in the order of testing. Those never reached have no ``holdout``."""
        tested = {candidate.key: assessment.to_json() for candidate, assessment in test.tested}
        return [
            {
                **_identity(self._trial(candidate)),
                "validation": {"utility": candidate.utility, "metric": candidate.value},
                "chance": candidate.chance,
                "holdout": tested.get(candidate.key),
                "delivered": candidate is test.delivered,
            }
            for candidate in self._sequence
        ]

    def _row(self, trial: TrialRecord) -> Json:
        done = trial.state == "COMPLETE"
        return {
            **_identity(trial),
            "slot": trial.slot,
            "state": trial.state,
            "value": trial.value,
            "utility": trial.details.get("utility"),
            "metric": trial.details.get("value"),
            "cvm": trial.details.get("cvm"),
            "c": trial.attrs.get("c"),
            "collapsed": _key(trial) not in self._usable if done else None,
            "error": trial.attrs.get("error"),
        }

    def _record(self) -> Json:
        versions = {"fairtune": __version__, "python": platform.python_version()}
        return {
            **self._storage.origin,
            "finished_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": self._storage.settings,
            "versions": versions | {name: version(name) for name in _LIBRARIES},
        }


def _identity(trial: TrialRecord) -> Json:
    proposal = trial.proposal
    return {
        "stage": trial.stage,
        "trial": trial.number,
        "family": proposal.get("family"),
        "penalty": proposal.get("penalty", "none"),
        "lambda": proposal.get("lambda", 0.0),
        "params": proposal.get("params", {}) | proposal.get("smoothing", {}),
    }


def _counts(trials: list[TrialRecord]) -> Json:
    states = [trial.state for trial in trials]
    return {
        "finished": states.count("COMPLETE") + states.count("PRUNED"),
        "failed": states.count("PRUNED"),
        "lost": states.count("FAIL"),
    }


def _untested(assessment: Assessment) -> Assessment:
    """Keep the estimates and drop the bounds of a model that was no candidate for the test."""
    by_attribute = {
        name: figures | {"bound": None, "bound_pair": None}
        for name, figures in assessment.by_attribute.items()
    }
    reason = "No model came within the limit on the validation rows, so none was tested."
    return Assessment(assessment.value, None, None, False, False, by_attribute, reason)
