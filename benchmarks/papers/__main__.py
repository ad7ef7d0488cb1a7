"""Run the papers' experiments, and print their tables. Stop it at any time: it resumes."""

import argparse
import statistics
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from benchmarks.papers.matching import at_gap
from benchmarks.papers.models import Split
from fairtune.comparison.design import NONE, POST, Method
from fairtune.errors import InputError

CLASSIFIED = (
    *("accuracy", "auc", "f1", "dp_gap", "eo_gap", "mean_score_gap", "balance_positive"),
    *("balance_negative", "precision_parity", "p_rule", "worst_group_accuracy", "cvm"),
)


def methods(names, **variant):
    return [Method(name, variant) for name in names.split()]


def varied(name, key, values, **variant):
    return [Method(name, {key: value, **variant}) for value in values]


@dataclass(frozen=True)
class Experiment:
    """Each method is taken at one ``gap`` in ``metric``, or else at each of ``strengths``."""

    study: str
    methods: list
    gap: float | None = None
    strengths: tuple = ()
    metric: str = "dp_gap"
    shown: tuple = CLASSIFIED


RIVALS = methods("cs dp mmd hsic prejudice_remover")
WEATHER = {"strengths": (1, 10, 100, 1000), "shown": ("rmse", "cvm", "dp_gap")}
EXPERIMENTS = {
    "compas-race": Experiment("cs-compas-race", RIVALS, 0.02, metric="mean_score_gap"),
    "compas-sex": Experiment("cs-compas-sex", RIVALS, 0.02, metric="mean_score_gap"),
    "adult-sex": Experiment("cs-adult-sex", RIVALS + methods(POST), 0.025),
    "adult-race": Experiment("cs-adult-race", RIVALS, 0.04),
    "adult-both": Experiment("cs-adult-both", methods("cs dp hsic eo"), 0.06),
    "bandwidths": Experiment(
        "cs-adult-sex", varied("cs", "bandwidth", (0.5, 1, 2, 5, 10, 15, 20)), 0.025
    ),
    "kernels": Experiment(
        "cs-adult-sex", varied("cs", "kernel", ("laplacian", "polynomial"), bandwidth=1), 0.025
    ),
    "divergences": Experiment(
        "cs-adult-sex", methods("kl cs+kl cs+0.5*kl hgr dcov adversarial"), 0.025
    ),
    "income-sex": Experiment("cs-acs-income-sex", RIVALS, 0.02),
    "income-race": Experiment("cs-acs-income-race", RIVALS, 0.02),
    "income-odds": Experiment("cs-acs-income-sex", methods("eo eodds"), strengths=(0.8,)),
    "travel-sex": Experiment("cs-acs-travel-sex", RIVALS, 0.02),
    "travel-race": Experiment("cs-acs-travel-race", RIVALS, 0.02),
    "cvm-education": Experiment(
        "cvm-adult-education", methods("cvm"), strengths=(1, 5, 10, 15, 20, 25)
    ),
    "cvm-estimator": Experiment(
        "cvm-adult-education",
        varied("cvm", "epsilon", (1e-5, 1e-4, 1e-3, 1e-2), ties="literal"),
        strengths=(1, 5, 20),
    ),
    "cvm-power": Experiment(
        "cvm-adult-education", methods("cvm", power="absolute"), strengths=(1, 10, 15)
    ),
    "cvm-sex": Experiment("cvm-adult-sex", methods("cvm"), strengths=(1, 10, 100)),
    "cvm-fine-tuning": Experiment("cvm-adult-fine-tuning", methods("cvm"), strengths=(25,)),
    "weather-binned": Experiment("cvm-weather-binned", methods("cvm"), **WEATHER),
    "weather-continuous": Experiment("cvm-weather-continuous", methods("cvm"), **WEATHER),
    "weather-epsilon": Experiment(
        "cvm-weather-binned",
        varied("cvm", "epsilon", (1e-6, 1e-3)),
        **WEATHER | {"strengths": (10,)},
    ),
}


def rows_of(experiment, splits, folder):
    """Yield a row's name and its figures, for each split."""
    found = {method.label: [] for method in experiment.methods}
    for number in range(splits):
        split = Split(experiment.study, number, folder)
        yield NONE, split.figures(Method(NONE, {}))
        for method in experiment.methods:
            for strength in experiment.strengths:
                yield f"{method.label}, λ = {strength}", split.figures(method, strength)
            if not method.penalised:
                yield method.label, split.figures(method)
            elif experiment.gap:
                before = found[method.label]
                start = statistics.median(before) if before else None
                figures = at_gap(split, method, experiment.metric, experiment.gap, start)
                before += [figures["lambda"]] if figures["lambda"] else []
                yield method.label, figures


def table_of(experiment, splits, folder):
    rows = [{"method": name, **(row or {})} for name, row in rows_of(experiment, splits, folder)]
    methods = pd.DataFrame(rows).groupby("method", sort=False)
    first, *others = experiment.shown
    counts = {"splits": methods[first].count(), "lambda": methods["lambda"].median()}
    return pd.DataFrame(counts | {first: methods[first].mean(), "sd": methods[first].std()}).join(
        methods[others].mean()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", help=f"default: {', '.join(EXPERIMENTS)}")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--cache", type=Path, default=Path("runs/papers"))
    options = parser.parse_args()
    if unknown := set(options.experiments) - set(EXPERIMENTS):
        parser.error(f"no experiment {min(unknown)!r}; choose from {', '.join(EXPERIMENTS)}")
    if options.splits < 1:
        parser.error("--splits must be at least 1")
    warnings.simplefilter("ignore")
    skipped = []
    for name in options.experiments or EXPERIMENTS:
        try:
            table = table_of(EXPERIMENTS[name], options.splits, options.cache)
        except InputError as error:
            print(f"{name}: {error}\n", file=sys.stderr)
            skipped.append(name)
        else:
            print(f"{name}\n{table.to_string(float_format='{:.4g}'.format)}\n", flush=True)
    if skipped:
        sys.exit(f"Not run: {', '.join(skipped)}.")


if __name__ == "__main__":
    main()
