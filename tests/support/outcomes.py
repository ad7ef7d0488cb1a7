"""Small ``Outcomes`` for the tests of metrics and confirmation."""

import numpy as np

from fairtune.inference.by_group import group_rows
from fairtune.metrics import Outcomes, Sensitive


def attribute(codes, name="group", groups=None, in_target=None, values=None):
    codes = np.asarray(codes)
    groups = groups or [f"g{code:03}" for code in range(codes.max() + 1)]
    return Sensitive(name, tuple(groups), codes, tuple(in_target or [True] * len(groups)), values)


def counted(*groups, **options):
    """Return decisions for groups given as (selected, rows)."""
    codes = np.repeat(np.arange(len(groups)), [rows for _, rows in groups])
    selected = np.concatenate([np.arange(rows) < chosen for chosen, rows in groups])
    names = [f"g{code:03}" for code in range(len(groups))]
    return Outcomes(selected * 1.0, selected, (attribute(codes, groups=names, **options),))


def scored(rows=2000, shares=(0.5, 0.3, 0.2), shift=0.3, seed=0, *, weighted=False):
    """Return calibrated probabilities, with ties, whose log odds grow by ``shift`` a group."""
    random = np.random.default_rng(seed)
    codes = random.choice(len(shares), rows, p=shares)
    scores = np.round(1 / (1 + np.exp(0.3 - shift * codes - random.normal(size=rows))), 3)
    labels = (random.random(rows) < scores) * 1.0
    weights = random.integers(1, 5, rows) * 1.0 if weighted else None
    return Outcomes(scores, scores > 0.5, (attribute(codes),), labels, weights=weights)


def group_table(outcomes, confidence=0.95):
    return [row.to_json() for row in group_rows(outcomes, confidence)]
