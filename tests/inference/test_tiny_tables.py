"""Whatever a handful of rows is like, every figure is a number or says that it is undefined."""

import json
from dataclasses import replace

import numpy as np
import pytest

from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import Limit
from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.inference.assessment import assess
from fairtune.inference.by_group import densities_of
from fairtune.inference.forecasts import forecast
from fairtune.inference.power import size_warnings
from fairtune.metrics import Outcomes
from fairtune.metrics.cluster_sizes import ClusterSizes
from fairtune.metrics.strata import Strata
from fairtune.tasks import LogLoss
from tests.support.outcomes import attribute, group_table


def tiny(seed):
    random = np.random.default_rng(seed)
    rows, coins = random.integers(2, 30), random.random(6) < 0.5
    codes, scores = random.integers(-1, 3, rows), random.integers(0, 4, rows) / 3
    labels = random.choice([0, 1, np.nan], rows)
    weights = random.integers(0, 3, rows) * 1.0 if coins[0] else None
    groups = attribute(codes, groups=["a", "b", "c"], in_target=[True, True, bool(coins[1])])
    groups = replace(groups, reference=0 if coins[2] else None)
    if coins[3]:
        chances = random.dirichlet([0.3] * 4, rows)[:, :3].round(1) * 0.9
        chances[codes < 0] = np.nan
        groups = replace(groups, probabilities=chances, recorded=random.integers(-1, 4, rows))
    clusters = strata = None
    held = (random.random(rows) < 0.7) | (np.arange(rows) == 0)
    if coins[4]:
        strata = Strata.of([groups], labels, LogLoss(), weights).holding_out(held)
    elif coins[5]:
        clusters = random.integers(0, 8, rows)
        groups = replace(groups, cluster_sizes=ClusterSizes.of(codes, 3, clusters, labels, weights))
    table = Outcomes(scores, scores > 0.5, (groups,), labels, weights=weights, clusters=clusters)
    return replace(table, strata=strata).take(held)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_every_figure_is_strict_json_and_no_tight_limit_passes(seed):
    outcomes = tiny(seed)
    found = [measure(outcomes), group_table(outcomes)]
    found.append(densities_of(outcomes).to_json())
    for kind in FAIRNESS_METRICS.values():
        if kind.is_cvm:
            continue
        target = Limit(kind.name, kind.gap(0.02))
        found.append(assess(target, outcomes).to_json())
        assert not found[-1]["passed"]
        found.append(vars(forecast(target, outcomes, 2)))
        found.append(size_warnings(target, outcomes, 2))
    json.dumps(found, allow_nan=False)
