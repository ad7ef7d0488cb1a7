"""A ratio by race and an equal-opportunity gap by sex, in one study of census incomes.

Each model is judged on other rows of the same source, with pandas and no code of ours.
"""

import argparse
import time
import warnings

from benchmarks.cases import ACS, Case, census
from benchmarks.tables import tune_afresh

RATIO, GAP = 0.7, 0.05
CASE = Case(
    lambda: census("us"),
    60_000,
    ACS
    | {
        "sensitive": ["RAC1P", "SEX"],
        "limits": [
            {"metric": "impact_ratio", "limit": RATIO, "sensitive": "RAC1P"},
            {"metric": "eo_gap", "limit": GAP, "sensitive": "SEX"},
        ],
    },
)


def judged(model, other):
    """Return the ratio, the gap and the accuracy."""
    other = other.assign(selected=model.predict(other).astype(int))
    rates = other.groupby("RAC1P")["selected"].mean()
    found = other[other["PINCP"] == 1].groupby("SEX")["selected"].mean()
    accuracy = (other["selected"] == other["PINCP"]).mean()
    return rates.min() / rates.max(), found.max() - found.min(), accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    warnings.simplefilter("ignore")
    for seed in parser.parse_args().seeds:
        rows, other = CASE.sample(seed)
        started = time.process_time()
        result = tune_afresh(rows, seed=seed, **CASE.keys)
        seconds, selected = time.process_time() - started, result["selected"]
        ratio, gap, accuracy = judged(result.model, other)
        before = " and ".join(f"{one['baseline']:.3f}" for one in selected["limits"])
        print(
            f"sample {seed}: {result.verdict}; on other rows the ratio is {ratio:.3f}, the gap "
            f"{gap:.3f} and the accuracy {accuracy:.4f}; the baseline's were {before} at "
            f"{result['baseline']['holdout']['accuracy']:.4f} on the holdout; limit "
            f"{result['calibration']['binding'] + 1} binds; {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
