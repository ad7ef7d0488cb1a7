"""Rows without an outcome."""

import gzip

import numpy as np
import pytest

from fairtune.api.studies import Study
from fairtune.data.checks.screening import screen
from fairtune.data.dataset import PARTS
from fairtune.data.prepare import dataset_from_frame
from fairtune.errors import InputError
from fairtune.training.stored_dataset import pack_study
from tests.data.support import KEYS, in_order, loaded, loans, prepared, saved, study, warned

WHOLE = loans(2000)
ROWS = np.arange(2000)
KNOWN, OTHERS = WHOLE[:400], WHOLE[400:].drop(columns="approved")
FRAME = WHOLE.assign(approved=WHOLE.approved.where(ROWS < 400))
BY_GROUP = {"sex": OTHERS.sex.value_counts().to_dict()}


def assert_same_rows(first, second):
    for part in PARTS:
        ours, theirs = getattr(first, part), getattr(second, part)
        np.testing.assert_array_equal(ours.labels, theirs.labels)
        np.testing.assert_equal(vars(ours.features), vars(theirs.features))


def test_they_take_part_and_go_to_the_test_before_labelled_rows_do():
    dataset = prepared(FRAME)
    summary = dataset.summary
    assert (summary.rows, summary.rows_unlabelled, summary.rows_dropped) == (2000, 1600, 0)
    assert summary.unlabelled == BY_GROUP
    assert summary.labels.favourable_rows == (KNOWN.approved == "yes").sum()
    assert list(np.isnan(in_order(dataset, lambda rows: rows.labels))) == list(ROWS >= 400)
    without = np.isnan(dataset.train.labels)
    assert (~without).sum() / 400 >= 0.7
    assert 0.3 <= without.sum() / 1600 <= 0.4
    for rows in (getattr(dataset, part) for part in PARTS):
        assert np.average(np.isnan(rows.labels), weights=rows.weights) == pytest.approx(0.8)
    assert screen(dataset).predictors[0].strength > 0.6


def test_they_do_not_make_the_table_new():
    assert prepared(FRAME).summary.fingerprint == prepared(KNOWN).summary.fingerprint


def test_a_metric_that_needs_labels_says_who_was_left_out():
    summary = dataset_from_frame(study(metric="eo_gap"), KNOWN, OTHERS).summary
    assert (summary.rows, summary.rows_unlabelled) == (400, 0)
    assert (summary.dropped, summary.unlabelled) == ({"missing target": 1600}, BY_GROUP)


def test_a_row_needs_a_group_and_a_weight_to_be_of_use_without_an_outcome():
    frame = FRAME.assign(sex=FRAME.sex.mask(ROWS >= 1990), w=np.where(ROWS == 500, np.nan, 1))
    assert prepared(frame, weight="w").summary.dropped == {"missing target": 11}


def test_files_and_frames_give_the_same_rows(tmp_path):
    saved(tmp_path, OTHERS[:600].to_csv(index=False), "first.csv")
    saved(tmp_path, OTHERS[600:].iloc[:, ::-1].to_csv(index=False), "second.csv")
    dataset = loaded(
        saved(tmp_path, KNOWN.to_csv(index=False)), unlabelled=["first.csv", "second.csv"]
    )
    assert [file.rows for file in dataset.summary.files] == [400, 600, 1000]
    assert_same_rows(dataset, prepared(FRAME))
    assert_same_rows(dataset, dataset_from_frame(study(), KNOWN, OTHERS))
    lines = gzip.decompress(pack_study(dataset, [])[0]["split.csv.gz"]).decode().split()[1:]
    assert [int(line.partition(",")[0]) for line in lines] == list(ROWS)


@pytest.mark.parametrize("others", [OTHERS, FRAME[400:]], ids=["no target", "a blank one"])
def test_files_without_a_header(tmp_path, others):
    saved(tmp_path, others.to_csv(index=False, header=False), "more.csv")
    path = saved(tmp_path, KNOWN.to_csv(index=False, header=False))
    assert_same_rows(loaded(path, columns=list(WHOLE), unlabelled="more.csv"), prepared(FRAME))


def test_tune_takes_them_as_a_frame_or_a_path(tmp_path):
    path = saved(tmp_path, OTHERS.to_csv(index=False))
    frames = (Study.from_frame(KNOWN, unlabelled=more, **KEYS) for more in (OTHERS, path))
    assert {one.job.digest for one in frames} == {Study.from_frame(FRAME, **KEYS).job.digest}


def test_outcomes_among_them_are_not_used_silently():
    dataset = dataset_from_frame(study(), KNOWN, WHOLE[400:])
    assert dataset.summary.rows_unlabelled == 1600
    assert warned(dataset, "data.unlabelled", "'approved' is not used")


def test_a_split_column_need_not_cover_them():
    parts = np.resize(["train", "train", "validation", "holdout"], 400)
    dataset = dataset_from_frame(study(split="part"), KNOWN.assign(part=parts), OTHERS)
    holdout = dataset.positions["holdout"]
    assert list(holdout[holdout < 400]) == list(ROWS[3:400:4])
    assert (holdout >= 400).sum() == pytest.approx(400, abs=60)


def test_applicants_who_stand_again_as_borrowers_are_copies():
    assert dataset_from_frame(study(), KNOWN, WHOLE.drop(columns="approved")).summary.copies


def test_only_what_is_needed_is_asked_of_them(tmp_path):
    fewer = OTHERS.drop(columns="city")
    assert dataset_from_frame(study(drop=["city"]), KNOWN, fewer).summary.rows == 2000
    with pytest.raises(InputError, match="the unlabelled DataFrame lacks 'city'"):
        dataset_from_frame(study(), KNOWN, fewer)
    path = saved(tmp_path, KNOWN.to_csv(index=False))
    with pytest.raises(InputError, match=r"data\.unlabelled names 'lost\.csv'"):
        loaded(path, unlabelled="lost.csv")
    with pytest.raises(InputError, match=r"both data\.path and data\.unlabelled"):
        loaded(path, unlabelled=path.name)


def test_those_that_escape_the_test_are_counted():
    only_labelled = FRAME.assign(extra=np.where(ROWS < 400, ROWS + 1, np.nan))
    for key in ("weight", "split_time"):
        assert prepared(only_labelled, **{key: "extra"}).summary.untested == BY_GROUP
    parts = np.random.default_rng(0).choice(PARTS, 2000)
    apart = FRAME.assign(part=np.where(ROWS < 400, parts, "train"))
    assert prepared(apart, split="part").summary.untested == BY_GROUP
    assert not prepared(FRAME.assign(part=parts), split="part").summary.untested
    assert not prepared(FRAME).summary.untested
