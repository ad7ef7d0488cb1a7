"""Telling copies of rows from different people who look alike."""

import numpy as np
import pandas as pd
import pytest

from fairtune.data.checks.copies import copies_in
from fairtune.data.groups.attributes import sensitive_attributes
from fairtune.spec.fairness import GroupOptions
from fairtune.tables.reading import read_table
from tests.data.support import options, prepared


def people(rows, seed=0, women=0.5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    approved = np.where(frame.a + frame.b + random.logistic(size=rows) > 0, "yes", "no")
    return frame.assign(sex=np.where(random.random(rows) < women, "f", "m"), approved=approved)


def coarse(rows, seed=0):
    return people(rows, seed).drop(columns="c").round()


def copies(*frames, **keys):
    return prepared(pd.concat(frames, ignore_index=True), **keys).summary.copies


def test_repeated_people_are_counted():
    found = copies(*[people(300)] * 10)
    assert (found.kind, found.rows, found.among, found.group) == ("exact", 2700, 3000, None)


def test_copies_of_one_small_group_are_found():
    frame = people(8000, women=0.01)
    assert copies(frame, frame[frame.sex == "f"]).group == "f"


def test_copies_are_found_among_look_alikes():
    rare = people(1500, seed=1)
    common = coarse(4000).assign(c=0.0)
    assert copies(common, rare) is None
    assert copies(common, rare, rare[:400]).kind == "exact"


def test_a_few_copies_of_unusual_rows_do_not_bar_a_large_table():
    rare, common = people(1000, seed=1), coarse(12_000).assign(c=0.0)
    assert copies(common, rare, rare[:60]) is None
    assert copies(common, rare, rare[:200]).kind == "exact"


@pytest.mark.parametrize("times", [2, 3, 10])
def test_a_repeated_coarse_table_is_found(times):
    found = copies(*[coarse(600)] * times)
    assert (found.kind, found.times) == ("multiples", times)


def test_one_repeated_label_of_a_coarse_table_is_found():
    frame = coarse(3000)
    assert copies(frame, *[frame[frame.approved == "no"]] * 2).times == 3


@pytest.mark.parametrize("rows", [60, 300, 3000, 30_000])
def test_look_alikes_are_not_copies(rows):
    for seed in range(3):
        frame = coarse(rows, seed)
        assert copies(frame) is None
        assert copies(frame.assign(approved=np.where(frame.a > 0, "yes", "no"))) is None


def test_a_rare_label_and_a_rare_group_do_not_make_look_alikes_copies():
    frame = people(6000, women=0.02).round(1).drop(columns="c")
    assert copies(frame.assign(approved=np.where(frame.a > 2.2, "yes", "no"))) is None


def test_repeats_that_the_test_does_not_see_or_allows_for_are_harmless():
    frame = people(1000).assign(person=range(1000))
    assert copies(frame, frame, split_by="person") is None
    frame = people(1000).assign(part=np.resize(["train", "validation", "holdout"], 1000))
    assert copies(frame, frame[frame.part == "train"], split="part") is None
    leaked = frame[frame.part == "train"].assign(part="holdout")
    assert copies(frame, leaked, split="part").rows == len(leaked)


def audited(folder, *frames):
    paths = [folder / f"{number}.csv" for number in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    table = read_table(paths, options())
    selected = (pd.concat(frames).approved == "yes").to_numpy()
    sensitive = sensitive_attributes(table, ["sex"], GroupOptions())
    return copies_in(table, ["sex", "approved"], selected, sensitive)


@pytest.mark.parametrize("columns", [["sex", "approved"], ["a", "sex", "approved"]])
def test_an_audit_of_the_same_rows_in_two_files(tmp_path, columns):
    first, second = people(400)[columns], people(400, seed=1)[columns]
    assert audited(tmp_path, first, second) is None
    assert audited(tmp_path, first, first[::-1]).rows == 400


def test_an_audit_of_files_that_overlap(tmp_path):
    assert audited(tmp_path, people(900)[:600], people(900)[400:]).rows == 200
