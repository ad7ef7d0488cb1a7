"""A table of counts is audited as the people whom it counts."""

import pandas as pd
import pytest

import fairtune
from fairtune import InputError

COUNTS = pd.DataFrame(
    {
        "sex": ["f", "f", "m", "m", "x"],
        "result": ["offer", "no offer", "offer", "no offer", "offer"],
        "people": [240, 560, 400, 800, 0],
    }
)
KEYS = {"sensitive": "sex", "decision": "result", "favourable": "offer", "limit": 0.08}


def test_counts_give_the_audit_of_one_row_a_person():
    people = COUNTS.loc[COUNTS.index.repeat(COUNTS["people"])].drop(columns="people")
    each = fairtune.audit(people.assign(n=range(2000)), **KEYS)
    counted = fairtune.audit(COUNTS, count="people", **KEYS)
    assert (counted["rows"], counted.verdict) == (2000, "confirmed")
    assert (counted["groups"], counted["bound"]) == (each["groups"], each["bound"])
    assert counted["record"]["count"] == "people"


@pytest.mark.parametrize(
    ("count", "words"),
    [(2.5, "whole number"), (-3, "whole number"), (None, "no value"), (1e12, "past the limit")],
)
def test_a_count_must_be_of_people(count, words):
    with pytest.raises(InputError, match=words):
        fairtune.audit(COUNTS.assign(people=[240, 560, 400, 800, count]), count="people", **KEYS)
