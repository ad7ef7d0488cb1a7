"""Answers such as "Prefer not to say" are no groups."""

import numpy as np
import pytest

from fairtune.data.groups.unknown import unknown_answers
from tests.data.support import column_of, loans, prepared, warned


def unknown_among(*cells):
    column = column_of(list(cells))
    return column.spellings(unknown_answers(column))


@pytest.mark.parametrize(
    "answer",
    [
        *("Race Not Available", "Declined", "Patient Refused", "PREFER_NOT_TO_SAY", "Unknown"),
        *("Unknown/Invalid", "Information not provided by applicant in mail application", "?"),
        *("Did not self-identify", "I don't wish to answer", "Undisclosed", "N/A", "NA", "XNA"),
        *("Not stated", "No response", "keine Angabe", "(missing)", "Decline to state"),
        *("TBD", "To be confirmed", "Pending", "-9", "-1", "999"),
    ],
)
def test_an_answer_that_withholds_the_group_is_unknown(answer):
    assert unknown_among("White", "Black", answer) == [answer]


@pytest.mark.parametrize(
    "answer",
    [
        *("Not Hispanic or Latino", "Non-binary", "None", "No religion", "Other", "Other/Unknown"),
        *(
            "Unmarried",
            "Unable to work",
            "Refugee",
            "Not disabled",
            "I do not identify as disabled",
        ),
    ],
)
def test_a_real_answer_is_a_group(answer):
    assert unknown_among("A group", "Another", answer) == []


def test_an_abbreviation_is_read_among_the_others():
    assert unknown_among("W", "B", "AS", "NA") == []
    assert unknown_among("F", "M", "NA", "U") == ["NA", "U"]
    assert unknown_among("R", "S", "U") == []


def test_a_number_is_unknown_where_it_stands_apart_from_the_codes_of_groups():
    assert unknown_among(1, 2, -9, 99) == ["-9", "99"]
    assert unknown_among(0.0, 1.0, -9.0) == ["-9"]
    for groups in ([-1, 1], [-2, -1, 0, 1, 2], [1, 2, 8, 9], [20, 60, 97, 99]):
        assert unknown_among(*groups) == []


def test_a_study_leaves_them_out_unless_they_are_renamed():
    frame = loans(600)
    frame["sex"] = np.where(np.arange(600) % 6, frame["sex"], "Declined")
    dataset = prepared(frame)
    assert set(dataset.summary.groups["sex"]) == {"female", "male"}
    assert dataset.summary.unknown == {"sex": 100}
    assert warned(dataset, "'Declined'", "`recode`")
    renamed = prepared(frame, recode={"sex": {"Declined": "Silent"}})
    assert renamed.summary.groups["sex"]["Silent"] == 100
