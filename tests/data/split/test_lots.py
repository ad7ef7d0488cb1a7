"""A person keeps their part when the table changes around them."""

import numpy as np
import pandas as pd
import pytest

from fairtune.data.dataset import PARTS
from fairtune.data.generated import demo_frame
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.spec import study_from_keywords

KEYS = {"target": "approved", "favourable": "yes", "sensitive": ["sex"], "limit": 0.1}
PEOPLE = demo_frame(9000, 0)
TABLES = {
    "rows": (PEOPLE, {}),
    "fixed shares": (PEOPLE, {"split_shares": [0.6, 0.2, 0.2]}),
    "an identifier": (PEOPLE.assign(applicant_id=PEOPLE.index + 100), {}),
    "clusters": (PEOPLE.assign(home_no=PEOPLE.index // 3), {"split_by": "home_no"}),
}
CHANGES = {
    "grown": lambda frame: frame,
    "thinned": lambda frame: frame[:6000].sample(frac=0.8, random_state=0).sort_index(),
    "shuffled": lambda frame: frame[:6000].sample(frac=1, random_state=0),
}


def numbered(dataset, index):
    return pd.concat(
        pd.Series(number, index[dataset.positions[part]]) for number, part in enumerate(PARTS)
    ).sort_index()


def parts(frame, **keys):
    return numbered(dataset_from_frame(study_from_keywords(**KEYS | keys), frame), frame.index)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("table", TABLES)
def test_nearly_everyone_stays_and_nobody_crosses_between_training_and_holdout(table, change):
    frame, keys = TABLES[table]
    moves = (parts(CHANGES[change](frame), **keys) - parts(frame[:6000], **keys)).dropna().abs()
    assert len(moves) >= 4800
    assert moves.mean() < 0.05
    assert moves.max() <= 1


def test_the_seed_moves_people_and_a_study_s_features_do_not():
    frame = PEOPLE[:3000]
    usual = parts(frame)
    assert (parts(frame, split_seed=1) != usual).mean() > 0.5
    assert parts(frame, features=["income"]).equals(usual)
    assert parts(frame, recode={"home": {"rent": "own"}}).equals(usual)
    assert parts(frame[frame.columns[::-1]]).equals(usual)


def test_an_identifier_holds_a_part_when_the_other_cells_change():
    frame = TABLES["an identifier"][0][:3000]
    assert parts(frame.assign(income=frame["income"] * 2, new=frame.index % 7)).equals(parts(frame))


def test_a_file_is_split_as_its_dataframe_is(tmp_path):
    days = pd.to_datetime("2020-01-01") + pd.to_timedelta(np.arange(3000) % 400, "D")
    frame = PEOPLE[:3000].assign(applied=days, ratio=np.arange(3000) / 7, new=days.day > 9)
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", date_format="%d.%m.%Y")
    dataset = load_dataset(study_from_keywords(**KEYS, path="t.csv"), tmp_path)
    assert numbered(dataset, frame.index).equals(parts(frame))


def test_rows_that_are_alike_draw_their_own_lots():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "sex": random.choice(["f", "m"], 4000),
            "grade": random.choice(list("ab"), 4000),
            "approved": random.choice(["yes", "no"], 4000),
        }
    )
    held_out = (parts(frame, split_shares=[0.6, 0.2, 0.2]) == 2).groupby(frame["grade"]).mean()
    assert held_out.to_numpy() == pytest.approx(0.2, abs=0.03)
