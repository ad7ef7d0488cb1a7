"""Do confirmed models keep their limit? Small studies, each judged on 300,000 other rows."""

import argparse
import warnings

import fairtune
from benchmarks.cases import ACS, Case, census, worst_figure
from fairtune.fairness.limit import Limit

BUDGET = {"baseline_trials": 1, "sweep_trials": 4, "constrained_trials": 2, "family": "trees"}
CASES = {
    "two groups": Case(lambda: census("us"), 10_000, ACS | {"sensitive": ["SEX"], "limit": 0.08}),
    "five groups": Case(
        lambda: census("us"),
        20_000,
        ACS | {"sensitive": ["RAC1P"], "metric": "impact_ratio", "limit": 0.55},
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=20, help="Of each case.")
    studies = parser.parse_args().studies
    warnings.simplefilter("ignore")
    for name, case in CASES.items():
        confirmed, broken = 0, []
        for seed in range(studies):
            table, other = case.sample(seed, 300_000)
            result = fairtune.tune(table, **case.keys, **BUDGET)
            if result.verdict == "confirmed":
                selected = result.model.scores(other) > result.model.threshold
                figure, target = worst_figure(result, selected, other), result["target"]
                confirmed += 1
                if not Limit(target["metric"], target["limit"]).allows(figure):
                    broken.append(round(figure, 4))
        print(f"{name}: {confirmed} of {studies} confirmed; {len(broken)} break it {broken}")


if __name__ == "__main__":
    main()
