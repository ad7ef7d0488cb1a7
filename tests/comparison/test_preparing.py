"""What a comparison takes, and how it splits it."""

import pyarrow as pa
import pytest

from fairtune.comparison.preparing import PreparedComparison
from fairtune.errors import InputError
from fairtune.training.stored_dataset import About
from tests.support.studies import LENDING, table


def job_of(source, **keys):
    return PreparedComparison.of(source, "cs", LENDING | keys, splits=1, lambdas=[1]).job


def test_it_keeps_equal_shares_of_the_labelled_rows_of_any_kind_of_table():
    frame = table(600)
    frame.loc[500:, "approved"] = None
    job = job_of(frame)
    parts = About.model_validate_json(job.blobs["about.json"]).summary.parts
    assert parts.to_json() == {"train": 300, "validation": 100, "holdout": 100}
    assert job_of(pa.Table.from_pandas(frame)).name == job.name


def test_it_needs_a_limit_and_a_table():
    with pytest.raises(InputError, match=r"Set fairness\.limit in place of"):
        job_of(table(600), limit=None, max_utility_loss=0.01)
    with pytest.raises(InputError, match="not a table"):
        job_of(3)
