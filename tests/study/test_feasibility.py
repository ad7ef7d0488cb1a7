"""The warnings before training that depend on how the table is split."""

import numpy as np
import pandas as pd

from fairtune.data.prepare import dataset_from_frame
from fairtune.spec import study_from_keywords
from fairtune.study.feasibility import check_study
from tests.support.studies import LENDING, table


def warnings_of(frame, **keys):
    spec = study_from_keywords(**LENDING, **keys)
    return check_study(spec, dataset_from_frame(spec, frame))


def warnings_with_a_group_in(rows):
    frame = table(20_000).assign(day=np.arange(20_000))
    frame.loc[rows, "sex"] = "other"
    return warnings_of(frame, split_time="day")


def test_a_group_that_the_holdout_lacks_cannot_be_confirmed():
    (warning,) = warnings_with_a_group_in(slice(0, 15_000, 3))
    assert "impossible to confirm: there are no rows for 'other' in the holdout" in warning


def test_a_group_that_shrinks_is_counted_in_the_holdout_itself():
    (warning,) = warnings_with_a_group_in(slice(0, 16_019, 3))
    assert "'other' has only about 6 rows in the holdout" in warning


def test_a_group_that_only_the_holdout_has_is_unknown_to_the_search():
    train, validation = warnings_with_a_group_in(slice(18_500, None))
    assert train.startswith("The train part has no rows for 'other'")
    assert validation.startswith("The validation part has no rows for 'other'")


def test_an_oversampled_table_is_noticed_unless_the_repeats_stay_together():
    frame = table().assign(person=lambda rows: rows.index)
    frame = pd.concat([frame, frame[frame["approved"] == "no"][:1500]], ignore_index=True)
    (warning,) = warnings_of(frame.drop(columns="person"))
    assert "exact copies of others" in warning
    assert warnings_of(frame, split_by="person") == []


def test_different_people_with_the_same_features_are_not_copies():
    frame = table()[["sex", "approved", "income"]]
    assert warnings_of(frame.assign(income=frame["income"].rank() // 4)) == []
