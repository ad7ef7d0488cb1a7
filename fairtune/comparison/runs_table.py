"""From trials to a row for each model, the choice of λ, and means over the splits."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from fairtune.comparison.design import POST, Design, Method
from fairtune.comparison.state import PartFigures, RunTrial
from fairtune.fairness.catalogue import METRICS
from fairtune.fairness.limit import Limit
from fairtune.results.comparison import Mean, MethodMeans, Run, StrengthMeans
from fairtune.spec import StudySpec

#: Every row has these, if only as null.
_PROMISED = ("accuracy", "auc", "dp_gap", "eo_gap", "mean_score_gap", "cvm")

_Key = TypeVar("_Key")


def runs_of(spec: StudySpec, design: Design, trials: Iterable[RunTrial]) -> list[Run]:
    """Return a row for each model, by method, λ and split, with the chosen ones marked."""
    methods = {method.label: method for method in design.methods}
    shown = (spec.utility, spec.limit.metric, "cvm")

    def row(method: Method, trial: RunTrial, figures: PartFigures) -> Run:
        return Run(
            method=method.label,
            penalty=method.penalty,
            strength=trial.proposal.strength,
            split=trial.proposal.split,
            variant={key: method.variant.get(key) for key in design.vary},
            chosen=False,
            collapsed=trial.measured.collapsed,
            holdout=dict.fromkeys(_PROMISED) | figures.holdout,
            validation={name: figures.validation[name] for name in shown},
        )

    runs = []
    for trial in trials:
        if details := trial.details:
            method = methods[trial.proposal.method]
            runs.append(row(method, trial, details))
            if details.post_eodds:
                runs.append(row(Method(POST, method.variant), trial, details.post_eodds))
    order = list(methods)
    runs.sort(key=lambda run: (order.index(run.method), run.strength, run.split))
    chosen = {
        (label, split): choose(rivals, spec.limit, spec.utility)
        if methods[label].penalised
        else rivals[0]
        for (label, split), rivals in _grouped(runs, lambda run: (run.method, run.split)).items()
    }
    return [run.model_copy(update={"chosen": run is chosen[run.method, run.split]}) for run in runs]


def choose(runs: Sequence[Run], limit: Limit, utility: str) -> Run | None:
    """Return the most useful run within the limit on validation, or else the fairest there.

    The choice is made within one split, since its validation rows lie in other splits' holdouts.
    """
    figures = [(run, run.validation[limit.metric]) for run in runs if not run.collapsed]
    if within := [run for run, value in figures if limit.allows(value)]:
        return max(within, key=lambda run: run.validation[utility] or 0.0)
    gaps = [(run, limit.gap(value)) for run, value in figures if value is not None]
    return min(gaps, key=lambda pair: pair[1])[0] if gaps else None


def table_of(limit: Limit, design: Design, runs: Sequence[Run]) -> list[MethodMeans]:
    """Return for each method the mean and sd of its chosen models' holdout figures."""
    chosen = _grouped([run for run in runs if run.chosen], lambda run: run.method)
    return [
        MethodMeans(
            method=method.label,
            splits=len(own := chosen[method.label]),
            lambdas=[run.strength for run in sorted(own, key=lambda run: run.split)],
            within_limit=sum(limit.allows(run.holdout[limit.metric]) for run in own),
            figures=_means(own, chosen[method.baseline.label]),
        )
        for method in design.methods
    ]


def curves_of(design: Design, runs: Sequence[Run]) -> list[StrengthMeans]:
    """Return the mean and sd over the splits for each method and λ, collapsed models included."""
    by_method = _grouped(runs, lambda run: run.method)
    baselines = {one.label: by_method[one.baseline.label] for one in design.methods}
    return [
        StrengthMeans(
            method=label,
            strength=strength,
            splits=len(own),
            collapsed=sum(run.collapsed for run in own),
            figures=_means(own, baselines[label]),
        )
        for (label, strength), own in _grouped(runs, lambda run: (run.method, run.strength)).items()
    ]


def _grouped(runs: Iterable[Run], key: Callable[[Run], _Key]) -> dict[_Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _means(runs: Sequence[Run], baselines: Sequence[Run]) -> dict[str, Mean]:
    def by_split(runs: Sequence[Run], name: str) -> dict[int, float]:
        return {run.split: value for run in runs if (value := run.holdout.get(name)) is not None}

    means = {}
    for name in METRICS:
        if own := by_split(runs, name):
            unpenalised = {s: v for s, v in by_split(baselines, name).items() if s in own}
            before, after = sum(unpenalised.values()), sum(own[split] for split in unpenalised)
            means[name] = Mean(
                mean=statistics.fmean(own.values()),
                sd=statistics.stdev(own.values()) if len(own) > 1 else None,
                change=(after - before) / abs(before) if before else None,
            )
    return means
