"""Does an estimator trained afresh at the λ that ``calibrate`` gives land where it predicted?"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.tables import dataset_of, run, spec_of
from fairtune import FairClassifier
from fairtune.api.results import calibrate
from fairtune.api.studies import storage_or_scratch

LIMITS = (0.03, 0.05, 0.10)
SEEDS = (101, 102, 103)


def frame_of(rows):
    numbers = pd.DataFrame(rows.features.numbers).add_prefix("number")
    codes = pd.DataFrame(rows.features.codes).add_prefix("code").map("level {}".format)
    return numbers.join(codes)


def trained_gap(answer, data, seed):
    """Fit on the study's training rows, and return the gap on its validation rows."""
    train, validation = data.train, data.validation
    model = FairClassifier(
        family=answer["family"],
        penalty=answer["penalty"],
        strength=answer["lambda"],
        hyperparameters=answer["params"],
        device="cpu",
        random_state=seed,
    )
    groups = train.sensitive[0].codes
    model.fit(frame_of(train), train.labels, sensitive_features=groups, sample_weight=train.weights)
    selected, groups = model.predict(frame_of(validation)), validation.sensitive[0].codes
    return np.ptp(
        [np.average(selected, weights=validation.row_weights() * (groups == g)) for g in (0, 1)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--storage", help="Reuses the studies that benchmarks.targets left there.")
    with storage_or_scratch(parser.parse_args().storage) as storage:
        for penalty in ("cs", "cvm"):
            spec = spec_of("adult", name=f"adult-{penalty}-0", penalty=penalty)
            run(spec, storage)
            data = dataset_of(spec)
            for limit in LIMITS:
                answer = calibrate(spec.name, limit=limit, storage=storage)
                if not answer["covered"]:
                    print(f"{penalty} at {limit}: no path of the sweep goes that far")
                    continue
                gaps = [trained_gap(answer, data, seed) for seed in SEEDS]
                predicted = answer["predicted"]["metric"]
                print(
                    f"{penalty} at {limit}: γ {answer['gamma']:.4f}, λ {answer['lambda']:.3g}, "
                    f"predicted {predicted:.3f}, trained {', '.join(f'{g:.3f}' for g in gaps)}; "
                    f"off by at most {max(abs(gap - predicted) for gap in gaps):.3f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
