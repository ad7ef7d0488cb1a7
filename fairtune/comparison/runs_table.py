"""From trials to a row for each model, the choice of λ, and means over the splits."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from fairtune.comparison.design import POST, Design, Method
from fairtune.comparison.state import is_trained
from fairtune.jobs import TrialRecord
from fairtune.metrics import METRICS, Target
from fairtune.spec import StudySpec
from fairtune.types import Json

#: Every row has these, if only as null.
_PROMISED = ("accuracy", "auc", "dp_gap", "eo_gap", "mean_score_gap", "cvm")


def runs_of(spec: StudySpec, design: Design, trials: Iterable[TrialRecord]) -> list[Json]:
    """Return a row for each model, by method, λ and split, with the chosen ones marked."""
    methods = {method.label: method for method in design.methods}
    shown = (spec.utility, spec.target.metric, "cvm")

    def row(method: Method, trial: TrialRecord, figures: Json) -> Json:
        return {
            "method": method.label,
            "penalty": method.penalty,
            "lambda": trial.proposal["lambda"],
            "split": trial.proposal["split"],
            **{key: method.variant.get(key) for key in design.vary},
            "chosen": False,
            "collapsed": trial.details["collapsed"],
            **dict.fromkeys(_PROMISED),
            **figures["holdout"],
            "validation": {name: figures["validation"][name] for name in shown},
        }

    runs = []
    for trial in filter(is_trained, trials):
        method = methods[trial.proposal["method"]]
        runs.append(row(method, trial, trial.details))
        if POST in trial.details:
            runs.append(row(Method(POST, method.variant), trial, trial.details[POST]))
    order = list(methods)
    runs.sort(key=lambda run: (order.index(run["method"]), run["lambda"], run["split"]))
    for (label, _), rivals in _grouped(runs, "method", "split").items():
        best = choose(rivals, spec.target, spec.utility) if methods[label].penalised else rivals[0]
        if best is not None:
            best["chosen"] = True
    return runs


def choose(runs: Sequence[Json], target: Target, utility: str) -> Json | None:
    """Return the most useful run within the limit on validation, or else the fairest there.

    The choice is made within one split, since its validation rows lie in other splits' holdouts.
    """
    metric = target.metric
    usable = [r for r in runs if not r["collapsed"] and r["validation"][metric] is not None]
    if within := [run for run in usable if target.allows(run["validation"][metric])]:
        return max(within, key=lambda run: run["validation"][utility])
    return min(usable, key=lambda run: target.gap(run["validation"][metric]), default=None)


def table_of(target: Target, design: Design, runs: Sequence[Json]) -> list[Json]:
    """Return for each method the mean and sd of its chosen models' holdout figures."""
    chosen = _grouped([run for run in runs if run["chosen"]], "method")
    table = []
    for method in design.methods:
        own, baselines = chosen[method.label,], chosen[method.baseline.label,]
        table.append(
            {
                "method": method.label,
                "splits": len(own),
                "lambdas": [run["lambda"] for run in sorted(own, key=lambda run: run["split"])],
                "within_limit": sum(target.allows(run[target.metric]) for run in own),
                "figures": _summary(own, baselines),
            }
        )
    return table


def curves_of(design: Design, runs: Sequence[Json]) -> list[Json]:
    """Return the mean and sd over the splits for each method and λ, collapsed models included."""
    by_method = _grouped(runs, "method")
    baselines = {one.label: by_method[one.baseline.label,] for one in design.methods}
    return [
        {
            "method": label,
            "lambda": strength,
            "splits": len(own),
            "collapsed": sum(run["collapsed"] for run in own),
            "figures": _summary(own, baselines[label]),
        }
        for (label, strength), own in _grouped(runs, "method", "lambda").items()
    ]


def _grouped(runs: Iterable[Json], *keys: str) -> dict[tuple[Any, ...], list[Json]]:
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(run[key] for key in keys)].append(run)
    return groups


def _summary(runs: Sequence[Json], baselines: Sequence[Json]) -> Json:
    """``change`` is relative to the unpenalised models of the same splits."""
    summary = {}
    for name in METRICS:
        if not (own := {run["split"]: run[name] for run in runs if run.get(name) is not None}):
            continue
        pairs = [(own[b["split"]], b[name]) for b in baselines if b["split"] in own]
        pairs = [pair for pair in pairs if pair[1] is not None]
        after, before = (sum(pair[side] for pair in pairs) for side in (0, 1))
        summary[name] = {
            "mean": statistics.fmean(own.values()),
            "sd": statistics.stdev(own.values()) if len(own) > 1 else None,
            "change": (after - before) / abs(before) if before else None,
        }
    return summary
