"""The chance of a confirmation, before anything is trained."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from fairtune.data.prepare import dataset_from_frame
from fairtune.spec import study_from_keywords
from fairtune.study.chance import chance_of_confirming
from tests.support.delivered import cli  # noqa: F401
from tests.support.studies import table, write_study

KEYS = {"target": "y", "favourable": 1, "sensitive": "sex", "limit": 0.2}


def people(by_merit=1.0, by_sex=0.0):
    random = np.random.default_rng(0)
    woman, merit = random.random(4000) < 0.5, random.normal(size=4000)
    y = random.random(4000) < expit(by_merit * merit + by_sex * (0.5 - woman))
    proxy = woman + random.normal(0, 0.1, 4000)
    return pd.DataFrame(
        {"merit": merit, "proxy": proxy, "sex": np.where(woman, "f", "m"), "y": y * 1}
    )


def chance(frame, **keys):
    spec = study_from_keywords(**KEYS | keys)
    return chance_of_confirming(spec, dataset_from_frame(spec, frame))


def test_both_the_validation_rows_and_the_holdout_err():
    """Each group has about 400 rows in each, and a split by a column has no strata."""
    error = np.sqrt(2 * 0.25 / 400)
    room = 0.1 - 1.645 * error - 0.5 / 400
    frame = people().assign(part=np.repeat(["train", "validation", "holdout"], [2400, 800, 800]))
    found = chance(frame, limit=0.1, selection_rate=0.5, split="part")
    assert found.fair == pytest.approx(2 * ndtr(room / (np.sqrt(2) * error)) - 1, abs=0.03)


def test_a_loose_limit_is_near_certain_and_a_tiny_group_rules_it_out():
    frame = people()
    assert chance(frame).overall > 0.95
    assert chance(frame.assign(sex=frame["sex"].mask(frame.index < 15, "x"))).overall < 0.01


@pytest.mark.parametrize("by_sex", [0.0, 2.0])
def test_features_that_tell_nothing_but_the_group_leave_little_chance(by_sex):
    found = chance(people(0, by_sex), limit=0.05 if by_sex else 0.2)
    assert found.useful < 0.5


def test_copies_leave_no_chance():
    assert chance(pd.concat([people()[:500]] * 8, ignore_index=True)).overall == 0


def test_check_prints_it(cli, tmp_path):  # noqa: F811
    done = cli("check", write_study(tmp_path, table(3000), limit=0.3))
    assert "The chance of a confirmation is over 95%, at a first look." in done.stdout
