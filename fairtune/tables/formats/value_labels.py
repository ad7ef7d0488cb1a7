"""Whether a number that Stata or SPSS gives a label is read as the number or as the label."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

#: Labels that stand for no answer. Their numbers, such as 99, are codes and not amounts.
_NO_ANSWER = re.compile(
    r"refus|declin|missing|unknown|skip|inapp|n.t know|not (appl|avail|ans|asc|ask|rep|stated|sure"
    r"|in univ)|no (ans|resp|opin|data)|\b(n/?a|dk|niu)\b",
    re.IGNORECASE,
)


def with_labels(numbers: pd.Series[Any], labelled: pd.Series[Any]) -> pd.Series[Any]:
    """Return a column from its ``numbers`` and from the same cells with their labels applied.

    A column of categories keeps its labels. A column in which most values have none holds amounts,
    and there a label such as 0 = "under a year" only describes its number, which is kept. A label
    for no answer stays a label, and so does one far from the amounts, as 999 is from ages.
    """
    pairs = pd.DataFrame({"number": numbers, "shown": labelled.astype(object)})
    distinct = pairs.dropna().drop_duplicates("number")
    has_label = distinct["shown"].map(lambda shown: isinstance(shown, str)).astype(bool)
    amounts = distinct["number"][~has_label]
    labels = distinct[has_label]
    labels = labels[[not _NO_ANSWER.search(label) for label in labels["shown"]]]
    if len(amounts) <= len(labels) or not len(labels):
        return labelled
    least, most = float(amounts.min()), float(amounts.max())
    lowest, highest = (0 if least >= 0 else 2 * least), most + max((most - least) / 4, 1)
    described = labels["number"][labels["number"].between(lowest, highest)]
    return pairs["shown"].mask(numbers.isin(described), numbers).infer_objects()
