"""Holdout rows that are copies of training rows, as in a table that was oversampled."""

from collections.abc import Sequence

import pandas as pd
from numpy.typing import ArrayLike

from fairtune.data.dataset import Dataset, Rows

#: Fewer copies than this, or than this share of the holdout, hardly move a bound.
_FEWEST, _LEAST_SHARE = 20, 0.05
#: Different people who have the same features often differ in label or group. Copies never do.
_AGREEING = 0.95


def copies_warning(dataset: Dataset) -> str | None:
    """Return a warning if the holdout is not the fresh sample that its test takes it for."""
    if dataset.train.features.images is not None:
        return None
    train, holdout = _hashed(dataset.train), _hashed(dataset.holdout)
    twins = holdout["features"][holdout["features"].isin(train["features"])]
    if len(twins) < max(_FEWEST, _LEAST_SHARE * len(holdout)):
        return None
    answers = pd.concat([train, holdout]).groupby("features")["answers"].nunique()
    copies = int((twins.map(answers) == 1).sum())
    if copies < _AGREEING * len(twins):
        return None
    return (
        f"{copies:,} of the holdout's {len(holdout):,} rows are exact copies of training rows. If "
        "they are repeats, as after oversampling, the holdout is not new to the model and its "
        "verdict can't be trusted. Remove the repeats, or keep them in one part with data.split_by."
    )


def _hashed(rows: Rows) -> pd.DataFrame:
    """Return a hash of each row's ``features``, and one of its label and groups."""
    features = [*rows.features.numbers.T, *rows.features.codes.T]
    answers = [rows.labels, *(attribute.codes for attribute in rows.sensitive)]
    return pd.DataFrame({"features": _row_hashes(features), "answers": _row_hashes(answers)})


def _row_hashes(columns: Sequence[ArrayLike]) -> "pd.Series[int]":
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False)
