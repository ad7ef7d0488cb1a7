"""The network beside the trees, on Adult's complete rows with a ``dp_gap`` of at most 0.05."""

import warnings

from benchmarks.tables import run, spec_of

COMPLETE = {name: {"not": [""]} for name in ("workclass", "occupation", "native-country")}


def main():
    warnings.simplefilter("ignore")
    for family, penalty in (("trees", "cs"), ("mlp", "cs"), ("mlp", "cvm")):
        result = run(spec_of("adult", keep=COMPLETE, family=family, penalty=penalty))
        figures = (
            f"{model} {held['accuracy']:.4f} at {held['dp_gap']:.3f}"
            for model in ("baseline", "selected")
            for held in [result[model]["holdout"]]
        )
        print(f"{family}, {penalty}: {result.verdict}; {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
