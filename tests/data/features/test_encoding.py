"""New rows that spell the training rows' values another way."""

import numpy as np
import pytest

from fairtune.data.features.encoding import encode_frame
from fairtune.data.schema import Schema
from tests.data.support import loans, prepared, warned

FRAME = loans()[["age", "sex", "approved"]]
ANSWERS = np.arange(len(FRAME)) % 3 == 0


def spelt(no, yes):
    return FRAME.assign(x=np.where(ANSWERS, yes, no))


def seen(schema, frame):
    features, notes = encode_frame(schema, frame)
    return features.numbers.tolist(), features.codes.tolist(), notes.warnings()


@pytest.mark.parametrize("trained", [(False, True), (0, 1), ("no", "yes")])
@pytest.mark.parametrize("later", [(False, True), (0.0, 1.0), ("0", "1"), ("FALSE", "TRUE")])
def test_true_and_one_are_the_same_answer(trained, later):
    schema = prepared(spelt(*trained)).schema
    assert seen(schema, spelt(*later)) == seen(schema, spelt(*trained))


@pytest.mark.parametrize(("trained", "later"), [(("f", "m"), (0, 1)), (("no", "yes"), (1, 2))])
def test_a_column_that_is_nearly_all_unseen_is_probably_spelt_another_way(trained, later):
    schema = prepared(spelt(*trained)).schema
    assert f"spelt another way: the training rows had values such as {trained[0]!r}" in "".join(
        seen(schema, spelt(*later))[2]
    )
    for few in (spelt(trained[0], "other"), spelt(*later)[:5]):
        (warning,) = seen(schema, few)[2]
        assert "another way" not in warning


def test_a_code_is_not_the_code_that_is_the_same_number():
    schema = prepared(spelt("4.1", "4.B")).schema
    assert seen(schema, spelt("4.1", "4.10")[:2])[1] == [[-1], [0]]


def test_new_birth_years_have_the_training_rows_century():
    schema = Schema.from_json(prepared(spelt("03/14/62", "03/14/75")).schema.to_json())
    assert seen(schema, spelt("03/14/62", "03/14/55")) == seen(
        schema, spelt("1962-03-14", "1955-03-14")
    )


def test_an_identifier_that_repeats_gets_a_warning():
    assert warned(prepared(FRAME.assign(id_pupil=np.arange(120) // 3)), "id_pupil", "`split_by`")
