"""Training and measuring one model of a comparison."""

import numpy as np

from fairtune.comparison.design import NONE, POST, Method
from fairtune.comparison.postprocessing import EqualisedOdds
from fairtune.comparison.state import ComparisonState
from fairtune.jobs import Outcome
from fairtune.metrics import Outcomes, constant_utility, cvm, measure, target_value, utility
from fairtune.models.problem import Problem
from fairtune.models.saved import zipped
from fairtune.spec import StudySpec
from fairtune.training.measurements import is_collapsed, measurements
from fairtune.training.trial_trainer import seed_for
from fairtune.types import Floats, Json, MetricName


def train(state: ComparisonState, task: Json) -> Outcome:
    """Train one model. All those of a split have one seed, so that only the method differs."""
    method, split = state.design.named(task["method"]), state.split(task["split"])
    spec, problem = method.spec(state.spec), split.problem
    proposal = {**method.proposal(state.spec, len(problem.train)), "lambda": task["lambda"]}
    start = state.baseline(method, split.index) if method.penalised else None
    if start and task["lambda"]:
        proposal["params"] |= start.details["settled"]
    seed, epochs = seed_for(spec.seed, "comparison", split.index), _Epochs(spec, problem)
    drawn = split.index == 0  # the page draws single models from the first split
    model, trained, scores = split.bench(spec).train(
        proposal,
        seed,
        None if start is None else lambda: state.model(start).scorer,
        epochs.note if drawn else None,
    )
    validation = problem.validation.outcomes(scores, model.threshold)
    fitted = problem.train.outcomes(model.link.scores(trained.train_margins), model.threshold)
    holdout = model.outcomes(split.holdout)
    details = measurements(spec, validation, fitted, len(split.holdout) / len(scores))
    details |= _figures(spec, validation, holdout)
    details |= {
        "collapsed": is_collapsed(details, start.details if start else details),
        "settled": trained.settled,
        "epochs": epochs.columns,
    }
    if method.penalty == NONE and Method(POST, method.variant) in state.design.methods:
        rule = EqualisedOdds.fit(validation)
        details[POST] = _figures(spec, rule.apply(validation, seed), rule.apply(holdout, seed))
    attrs = {
        **task,
        "penalty": method.penalty,
        "utility": details["utility"],
        "cvm": details["cvm"],
        spec.target.metric: details["value"],
        "collapsed": details["collapsed"],
    }
    kept = zipped(model.files()) if drawn or method.penalty == NONE else None
    return Outcome(details["utility"], attrs, details, kept)


def diverged(state: ComparisonState, task: Json, why: str) -> Outcome:
    """Return divergence as a finding, at the value of a constant model.

    As a failed trial it would end the whole job whenever it is alone in its stage.
    """
    rows = state.split(task["split"]).problem.validation
    value = constant_utility(state.spec.utility, rows.outcomes(np.zeros(len(rows)), 0.5))
    return Outcome(value or 0.0, {**task, "error": why})


def _figures(spec: StudySpec, validation: Outcomes, holdout: Outcomes) -> Json:
    metric = spec.target.metric
    return {"validation": measure(validation, metric), "holdout": measure(holdout, metric)}


class _Epochs:
    """Validation figures after each epoch, as columns. Empty for a family without epochs."""

    def __init__(self, spec: StudySpec, problem: Problem) -> None:
        self._spec, self._problem = spec, problem
        self._gaps: set[MetricName] = {spec.target.metric, "dp_gap", "eo_gap"}
        self._gaps -= {"cvm"} if spec.task == "classification" else {"cvm", "eo_gap"}
        self.columns: dict[str, list[float | None]] = {}

    def note(self, epoch: int, strength: float, margins: Floats) -> None:
        spec, problem, metric = self._spec, self._problem, self._spec.target.metric
        scores = problem.link.scores(margins)
        threshold = problem.rule.threshold_for(scores, problem.validation.weights)
        outcomes = problem.validation.outcomes(scores, threshold)
        row: dict[str, float | None] = {
            "epoch": epoch,
            "lambda": strength,
            spec.utility: utility(spec.utility, outcomes),
            **{str(name): target_value(name, outcomes) for name in sorted(self._gaps)},
            "cvm": cvm(outcomes, metric),
        }
        for name, value in row.items():
            self.columns.setdefault(name, []).append(value)
