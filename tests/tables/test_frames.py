"""Tables in memory, as each library holds them."""

import datetime
import decimal
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fairtune
from fairtune import InputError
from fairtune.data.prepare import dataset_from_frame
from fairtune.tables.dates import parse_dates
from fairtune.tables.frames import as_frame, with_columns
from fairtune.tables.reading import table_from_frame
from tests.data.support import KEYS, loaded, loans, options, prepared, study, warned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def random_table(seed, rows=150):
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return pd.Series(values).mask(random.random(rows) < random.choice([0, 0.1]))

    days = pd.Timestamp("1960-01-01") + pd.to_timedelta(random.integers(0, 30_000, rows), "D")
    return pd.DataFrame(
        {
            "amount": with_gaps(random.normal(0, 10.0 ** random.integers(-2, 7), rows)),
            "count": with_gaps(random.integers(-5, 50, rows)),
            "owner": with_gaps(random.random(rows) < 0.5),
            "city": with_gaps(random.choice(["São Paulo", "Zürich, CH", 'a "b"'], rows)),
            "opened": with_gaps(days),
            "sex": with_gaps(random.choice(["f", "m", "x"], rows)),
            "approved": random.choice(["yes", "no"], rows),
        }
    )


def audited(table):
    found = fairtune.audit(table, sensitive=["sex", "owner"], decision="approved", favourable="yes")
    return found["groups"], found.metrics


@pytest.mark.parametrize("seed", range(3))
def test_every_holder_of_a_table_gives_the_same_fingerprint_and_audit(seed, tmp_path):
    frame = random_table(seed)
    arrow = pa.Table.from_pandas(frame.convert_dtypes(), preserve_index=False)
    words = ["city", "sex", "approved", "owner"]
    expected = prepared(frame).summary.fingerprint, audited(frame)
    for table in (
        frame.astype(object),
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype(dict.fromkeys(words, "category")),
        arrow,
        arrow.to_batches()[0],
        pl.from_arrow(arrow),
        pl.from_arrow(arrow).lazy().cast({"city": pl.Categorical, "opened": pl.Date}),
        {name: arrow[name] for name in frame},
    ):
        assert (prepared(as_frame(table)).summary.fingerprint, audited(table)) == expected
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for path in tmp_path.iterdir():
        assert (loaded(path).summary.fingerprint, audited(path)) == expected


TWO = np.arange(120) % 2
KINDS = {
    "cut": pd.cut(TWO, [-1, 0, 1]),
    "interval": pd.cut(TWO, [-1, 0, 1]).astype("interval"),
    "period": pd.PeriodIndex.from_ordinals(TWO, freq="Q"),
    "period category": pd.Categorical(pd.PeriodIndex.from_ordinals(TWO, freq="Q")),
    "mixed category": pd.Categorical([[1, "a"][n] for n in TWO]),
    "duration": pd.to_timedelta(TWO, "D"),
    "zoned": pd.to_datetime(TWO, unit="D", utc=True).tz_convert("Asia/Tokyo"),
    "sparse": pd.arrays.SparseArray(TWO),
    "half": TWO.astype("float16"),
    "complex": TWO * 1j,
    "decimal": [decimal.Decimal(int(n)) for n in TWO],
    "time": [datetime.time(n) for n in TWO],
    "bytes": [[b"a", b"\xff"][n] for n in TWO],
    "lists": [[n] for n in TWO],
    "dicts": [{"a": n} for n in TWO],
    "huge": [2**70 * int(n) for n in TWO],
    "arrow dictionary": pd.arrays.ArrowExtensionArray(
        pa.array(TWO.astype(str)).dictionary_encode()
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_dtype_gives_its_groups_and_does_not_matter_unused(kind):
    frame = loans().assign(odd=KINDS[kind])
    found = fairtune.audit(frame, sensitive="odd", decision="approved", favourable="yes")
    assert found.groups.rows.tolist() == [60, 60]
    assert "odd" in prepared(frame).schema.columns
    assert prepared(frame, drop="odd").summary.fingerprint == prepared(loans()).summary.fingerprint


def test_durations_get_a_warning_where_they_are_used():
    frame = loans().assign(wait=KINDS["duration"])
    assert warned(prepared(frame), "'wait' holds durations")
    assert not warned(prepared(frame, drop="wait"), "durations")


def test_bands_keep_their_names_through_parquet(tmp_path):
    loans().assign(each=KINDS["interval"]).to_parquet(tmp_path / "t.parquet")
    assert loaded(tmp_path / "t.parquet").schema.categorical["each"] == ("(-1, 0]", "(0, 1]")


def test_odd_polars_columns_do_not_matter_unused():
    table = pl.from_pandas(loans()).with_columns(
        pl.Series("things", [object()] * 120, pl.Object), wide=pl.lit(2**100, pl.Int128)
    )
    dataset = prepared(as_frame(table), drop=["things", "wide"])
    assert dataset.summary.fingerprint == prepared(loans()).summary.fingerprint


@pytest.mark.parametrize("holder", [pl.from_pandas, pa.Table.from_pandas])
def test_a_tables_own_column_takes_its_role_and_is_no_feature(holder):
    table = holder(loans())
    frame, keys = with_columns(table, {"target": table["approved"], "sensitive": table["sex"]})
    assert keys == {"target": KEYS["target"], "sensitive": KEYS["sensitive"]}
    assert dataset_from_frame(study(**keys), frame).schema == prepared(loans()).schema


def test_indexes_that_disagree_are_never_matched_silently():
    frame = loans()
    shuffled = frame.sex.sample(frac=1, random_state=0)
    for table, keys in (
        (frame, {"sensitive": shuffled}),
        (frame, {"sensitive": {"sex": shuffled}}),
        (frame.to_numpy(), {"target": frame.approved, "sensitive": shuffled}),
    ):
        with pytest.raises(InputError, match="in another order"):
            with_columns(table, keys)
    with pytest.warns(UserWarning, match="different indexes, and are matched by position"):
        with_columns(frame[60:], {"sensitive": frame.sex[:60]})
    with warnings.catch_warnings(action="error"):
        with_columns(frame[["age"]].to_numpy(), {"sensitive": shuffled})


def test_dates_among_moments_leave_them_their_time():
    moments = [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 6)]
    table = table_from_frame(pd.DataFrame({"at": moments}), options())
    assert np.diff(parse_dates(table.column("at"))) == 0.25


def test_an_array_is_not_laid_beside_series_that_disagree():
    series = pd.Series([1, 2, 3])
    with pytest.raises(InputError, match="'c', which has none"):
        as_frame({"a": series[::-1], "b": series, "c": [3, 2, 1]})
    assert as_frame({"a": series[::-1], "c": [3, 2, 1]}).to_numpy().tolist()[0] == [3, 3]


def test_a_list_of_columns_is_not_taken_for_their_names():
    frame = loans()
    with pytest.raises(InputError, match="as a table or a dict"):
        with_columns(frame, {"sensitive": [frame.sex, frame.home]})


@pytest.mark.parametrize("kind", ["FairClassifier", "FairRegressor"])
def test_an_estimator_is_not_scored_against_reordered_labels(kind):
    rows = pd.DataFrame({"a": np.arange(60.0)})
    labels = (rows.a > 30).astype(int)
    model = getattr(fairtune, kind)(strength=0, hyperparameters={"rounds": 5}).fit(rows, labels)
    assert model.score(rows, labels) > 0
    with pytest.raises(InputError, match="in another order"):
        model.score(rows, labels[::-1])
