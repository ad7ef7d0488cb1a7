"""Is ``check`` right about the chance of a confirmation? ``python -m benchmarks.chance``

Each setting draws new tables, and runs a small study on each. The limits are tight, since a chance
near 100% is easy to get right.
"""

import argparse
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairtune.api.studies import Study, storage_or_scratch
from fairtune.data.prepare import dataset_from_frame
from fairtune.data.refining import refined
from fairtune.spec import study_from_keywords
from fairtune.study.chance import chance_of_confirming

KEYS = {"target": "y", "favourable": 1, "sensitive": "group", "family": "scorecard"}
BUDGET = {"baseline_trials": 1, "sweep_trials": 5, "constrained_trials": 1}


@dataclass(frozen=True)
class Setting:
    keys: dict[str, Any]
    #: Each group's share of the rows, and how far it is behind in the first feature.
    shares: list[float] = field(default_factory=lambda: [0.6, 0.4])
    shifts: list[float] = field(default_factory=lambda: [0.0, 0.7])
    strength: float = 1.0
    rows: int = 4000

    def draw(self, seed: int) -> pd.DataFrame:
        random = np.random.default_rng(seed)
        group = random.choice(len(self.shares), self.rows, p=self.shares)
        a, b, c, noise = random.normal(size=(4, self.rows))
        a, c = a - np.take(self.shifts, group), c + group % 2
        margins = self.strength * (a + b + 0.3)
        is_regression = self.keys.get("favourable", 1) is None
        y = margins + noise if is_regression else (random.random(self.rows) < expit(margins)) * 1
        return pd.DataFrame({"a": a, "b": b, "c": c, "group": group.astype(str), "y": y})


SETTINGS = {
    "two groups, `dp_gap` 0.07": Setting({"limit": 0.07}),
    "two groups, `dp_gap` 0.10": Setting({"limit": 0.1}),
    "three groups, four-fifths": Setting({"rule": "four-fifths"}, [0.6, 0.25, 0.15], [0, 0.5, 0.7]),
    "a reference, `impact_ratio` 0.9": Setting(
        {"metric": "impact_ratio", "limit": 0.9, "reference": {"group": "0"}}
    ),
    "`eo_gap` 0.11": Setting({"metric": "eo_gap", "limit": 0.11}),
    "a regression, `smd` 0.16": Setting({"favourable": None, "metric": "smd", "limit": 0.16}),
    "weak features, `dp_gap` 0.15": Setting({"limit": 0.15}, strength=0.15),
}


def trial(setting: Setting, seed: int) -> tuple[float, bool]:
    """Return the chance that ``check`` gives, and whether the study is confirmed."""
    spec = study_from_keywords(**KEYS | BUDGET | setting.keys)
    dataset = dataset_from_frame(spec, setting.draw(seed))
    checked = refined(spec, dataset)
    chance = chance_of_confirming(spec.deciding(checked.summary.default_decision), checked)
    with storage_or_scratch(None) as storage:
        result = Study.of(spec, dataset).run(storage, workers=1, device="cpu")
    return chance.overall, result.verdict == "confirmed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--only", default="", help="Run the settings whose names hold this.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| setting | mean chance | confirmed |")
    print("| --- | ---: | ---: |")
    for place, (name, setting) in enumerate(SETTINGS.items(), 1):
        if arguments.only in name:
            seeds = range(1000 * place, 1000 * place + arguments.runs)  # no luck is shared
            found = np.mean([trial(setting, seed) for seed in seeds], axis=0)
            print(f"| {name} | {found[0]:.0%} | {found[1]:.0%} |", flush=True)


if __name__ == "__main__":
    main()
