"""Default studies for several kinds of target, each on some splits of a public table."""

import argparse
import time

from benchmarks.tables import run, spec_of

_WEATHER_BINS = {"metric": "dp_gap", "bins": 4}
#: A limit of ``None`` is half of the figure that an unpenalised model has on validation.
CASES = {
    "adult-cs": ("adult", {"penalty": "cs"}),
    "adult-cvm": ("adult", {"penalty": "cvm"}),
    "adult-four-fifths": ("adult", {"rule": "four-fifths"}),
    "adult-top-tenth": ("adult", {"rule": "four-fifths", "selection_rate": 0.1}),
    "acs-eo": ("acs-race", {"metric": "eo_gap", "limit": 0.1}),
    "acs-eodds": ("acs-race", {"metric": "eodds_gap", "limit": 0.15}),
    "weather-cvm": ("weather", {"limit": None}),
    "weather-bins": ("weather", {**_WEATHER_BINS, "limit": None}),
}


def half_the_baseline(table, keys):
    quick = dict.fromkeys(("baseline_trials", "sweep_trials", "constrained_trials"), 1)
    spec = spec_of(table, **keys | quick | {"limit": 0.5, "family": "trees"})
    return round(run(spec)["baseline"]["validation"][spec.limit.metric] / 2, 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--splits", nargs="+", type=int, default=range(5), metavar="SEED")
    parser.add_argument("--storage", help="By default a scratch SQLite file.")
    options = parser.parse_args()
    for case in options.cases:
        table, keys = CASES[case]
        for seed in options.splits:
            named = keys | {"name": f"{case}-{seed}", "split_seed": seed}
            if keys.get("limit", True) is None:
                named["limit"] = half_the_baseline(table, named)
            spec, started = spec_of(table, **named), time.process_time()
            result = run(spec, options.storage).to_json()
            metric, useful = spec.limit.metric, "accuracy" if spec.data.favourable else "rmse"
            before, after = (result[model]["holdout"] for model in ("baseline", "selected"))
            print(
                f"{spec.name}: {result['verdict']} at {spec.limit.limit}; "
                f"{metric} {before[metric]:.3f} → {after[metric]:.3f}; "
                f"{useful} {before[useful]:.4f} → {after[useful]:.4f}; "
                f"{result['selected']['family']}, {time.process_time() - started:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
