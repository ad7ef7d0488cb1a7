"""Selecting the top fifth of each of the 20 largest occupations, with parity within them.

``python -m benchmarks.jobs [--samples N] [--small]``

Each model is judged on rows that its study never had.
"""

import argparse
import time
import warnings

import pandas as pd
from statsmodels.stats.contingency_tables import StratifiedTable

import fairtune
from benchmarks.cases import ACS, census

ROWS, LIMIT = 60_000, 0.8
STUDY = {
    **ACS,
    "sensitive": "SEX",
    "drop": ["RAC1P"],
    "metric": "impact_ratio",
    "limit": LIMIT,
    "within": "OCCP",
    "selection_rate": 0.2,
    "select_within": "OCCP",
}
SMALL = {"family": "trees", "baseline_trials": 1, "sweep_trials": 2, "constrained_trials": 1}


def workers() -> pd.DataFrame:
    table = census("us")
    return table[table.OCCP.isin(table.OCCP.value_counts().index[:20])]


def pooled_ratio(rows: pd.DataFrame, selected: pd.Series) -> float:
    """Return women's rate over men's, by statsmodels."""
    tables = [
        pd.crosstab(job.SEX == 1, ~selected[job.index]).to_numpy()
        for _, job in rows.groupby("OCCP")
    ]
    return float(StratifiedTable(tables).riskratio_pooled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="trees alone, and four trials")
    options = parser.parse_args()
    study = STUDY | SMALL if options.small else STUDY
    warnings.simplefilter("ignore")
    print("| sample | verdict | baseline | bound | pooled ratio | precision | selected | seconds |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    everyone = workers()
    for seed in range(options.samples):
        table, start = everyone.sample(frac=1, random_state=seed), time.process_time()
        result, other = fairtune.tune(table[:ROWS], **study, workers=1), table[ROWS:]
        seconds = time.process_time() - start
        selected = pd.Series(result.model.predict(other), other.index).astype(int) == 1
        rates = selected.groupby(other.OCCP).mean()
        print(
            f"| {seed} | {result.verdict} | {result['baseline']['holdout']['impact_ratio']:.3f} "
            f"| {result['selected']['bound']:.3f} | {pooled_ratio(other, selected):.3f} "
            f"| {other.PINCP[selected].mean():.3f} "
            f"| {rates.min():.0%} to {rates.max():.0%} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
