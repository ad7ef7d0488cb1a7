import numpy as np
import pandas as pd
import pytest

from fairtune import size_limits
from fairtune.data.groups.attributes import equal_cuts
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.data.sampling.quantiles import condensed
from fairtune.errors import InputError
from fairtune.inference.medians import median
from fairtune.spec import study_from_keywords

KEYS = {"target": "repaid", "favourable": 1, "sensitive": ["sex"], "limit": 0.1}
KEYS |= {"drop": ["score", "offer", "w"]}


def loaded(path, **keys):
    spec = study_from_keywords(**KEYS | {"path": path.name, "sample_rows": 3000} | keys)
    return load_dataset(spec, path.parent)


def positions(dataset):
    return np.sort(np.concatenate(list(dataset.positions.values())))


def test_a_sorted_table_reads_as_it_does_whole_and_small_groups_keep_their_rows(folder, people):
    keys = {"keep": {"age": {"min": 21}, "region": ["north", "south"]}}
    sample, whole = loaded(folder, **keys), loaded(folder, sample_rows=None, **keys)
    for key in ("rows", "groups", "unknown", "labels", "dropped", "features", "ignored", "files"):
        assert getattr(sample.summary, key) == getattr(whole.summary, key)
    assert sample.warnings == whole.warnings
    assert sample.summary.group_shares["sex"] == pytest.approx(whole.summary.group_shares["sex"])
    assert whole.summary.sample is None
    assert 2000 <= sample.summary.sample.rows == len(positions(sample)) <= 3100
    kept = people[people.age >= 21]
    assert set(kept.index[kept.sex == "X"]) <= set(positions(sample)) <= set(kept.index)
    holdout = sample.holdout
    assert np.average(holdout.labels, weights=holdout.weights) == pytest.approx(
        kept.repaid.mean(), abs=1e-3
    )
    assert holdout.features.numbers[:, 1] == pytest.approx(
        people.income[sample.positions["holdout"]], abs=1e-6
    )


def test_the_sample_depends_on_neither_the_parts_nor_the_format(folder, people, tmp_path):
    text = people.to_csv(index=False).splitlines()
    (tmp_path / "a.csv").write_text("\n".join(text[:9000]))
    (tmp_path / "b.csv").write_text("\n".join([text[0], *text[9000:], "Total" + "," * 8]))
    from_parts, from_text = loaded(folder), loaded(tmp_path / "*.csv")
    frame = dataset_from_frame(study_from_keywords(**KEYS, sample_rows=3000), people)
    for other in (from_text, frame):
        assert np.array_equal(other.positions["holdout"], from_parts.positions["holdout"])
    assert [file.rows for file in from_text.summary.files] == [8999, 21001]


def test_values_that_are_read_as_one_share_a_stratum(folder, people):
    spelt = people.assign(sex=people.sex.mask((people.sex == "F") & (people.age < 19), "w"))
    spelt.loc[100:200, "sex"] = spelt.sex[100:201].str.lower()
    spec = study_from_keywords(**KEYS, sample_rows=3000, recode={"sex": {"w": "F"}})
    assert np.array_equal(positions(dataset_from_frame(spec, spelt)), positions(loaded(folder)))


def test_every_sample_of_a_table_has_its_fingerprint(folder, people, write_parts, tmp_path):
    shuffled = write_parts(people.sample(frac=1, random_state=0), tmp_path / "shuffled")
    assert loaded(shuffled, sample_rows=2000).summary.fingerprint == (
        loaded(folder).summary.fingerprint
    )


def test_a_table_is_sampled_by_default_past_twice_the_sample(folder, monkeypatch):
    monkeypatch.setattr(size_limits, "SAMPLE_ROWS", 14_000)
    assert loaded(folder, sample_rows=None).summary.sample.size == 14_000
    assert loaded(folder, sample_rows=None, keep={"region": "north"}).summary.sample is None


@pytest.mark.parametrize(
    ("column", "cell", "keys", "message"),
    [
        ("debt", "lots", {}, "column 'debt' has 'lots', which is not a number"),
        ("sex", "F.", {}, "column 'sex' has 'F.', which seems"),
        ("w", "-1", {"weight": "w", "drop": ["score", "offer"]}, "column 'w' has '-1'"),
    ],
)
def test_one_bad_cell_in_the_last_part_is_refused(people, tmp_path, column, cell, keys, message):
    (folder := tmp_path / "late").mkdir()
    people[:-1].to_parquet(folder / "0.parquet", index=False)
    people[-1:].assign(**{column: cell}).to_parquet(folder / "1.parquet", index=False)
    with pytest.raises(InputError, match=f"late, 1.parquet, row 1: {message}"):
        loaded(folder, **keys)


def test_identifiers_are_recognised_in_a_sample(people, write_parts, tmp_path):
    by_sex = people.sort_values("sex", ignore_index=True)
    rows = np.arange(len(people))
    folder = write_parts(by_sex.assign(n=rows, customer_id=rows // 3), tmp_path / "ids")
    dataset = loaded(folder)
    assert dataset.summary.split.by == "customer_id"
    assert not {"n", "customer_id"} & set(dataset.summary.features)
    train, holdout = (set(dataset.positions[part] // 3) for part in ("train", "holdout"))
    assert not train & holdout


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": "cvm"}, "cvm can't be taken from a weighted sample.*`sample_rows` to 30000"),
        ({"sensitive": ["income"]}, "no room for each combination.*most of all 'income'"),
        ({"keep": {"region": ["north", "west"]}}, "'west', which does not occur"),
        ({"keep": {"age": {"min": 200}}}, "leaves no rows"),
    ],
)
def test_what_a_sample_cannot_do_is_refused(folder, keys, message):
    with pytest.raises(InputError, match=message):
        loaded(folder, **keys)


@pytest.mark.parametrize("digits", [0, 9])
def test_streamed_quantiles_are_exact(digits):
    random = np.random.default_rng(digits)
    values = np.sort(random.lognormal(0, 1, 40_000).round(digits))
    values[:20_000] = random.permutation(values[:20_000])
    weights = random.integers(0, 5, len(values)) * 1.0

    def blocks(weights):
        return lambda: zip(np.split(values, 8), np.split(weights, 8), strict=True)

    few, counts = condensed(blocks(np.ones(len(values))), np.arange(1, 4) / 4)
    assert len(few) < 300
    assert median(few, counts) == pd.Series(values).median()
    assert equal_cuts(few, counts, 4) == equal_cuts(*np.unique(values, return_counts=True), 4)
    assert median(*condensed(blocks(weights), np.array([0.5]))) == median(values, weights)
