"""People who have several rows: which column says so, and what a study makes of it."""

import numpy as np
import pandas as pd
import pytest

from fairtune.data.checks.identifiers import find_identifiers
from fairtune.data.dataset import PARTS
from fairtune.errors import InputError
from fairtune.inference.power import fair_margin
from fairtune.tables.reading import table_from_frame
from tests.data.support import options, prepared, study, warned

PEOPLE, TIMES = 400, 5
PERSON = np.arange(PEOPLE).repeat(TIMES)
#: As many values, each shared by different people.
SHARED = np.random.default_rng(0).permutation(PERSON)


def visits(person=PERSON, **columns):
    random = np.random.default_rng(1)
    sex = np.where(random.random(person.max() + 1) < 0.25, "f", "m")[person]
    x = random.normal(size=len(person))
    approved = np.where(x + random.normal(size=len(person)) > 0, "yes", "no")
    return pd.DataFrame({"x": x, "sex": sex, "approved": approved, **columns})


def found(frame):
    return find_identifiers([table_from_frame(frame, options())], ["sex"], ["sex", "approved"])


def parts_by_person(dataset, person):
    return [set(person[dataset.positions[part]]) for part in PARTS]


@pytest.mark.parametrize(
    "name",
    [
        *("patient_nbr", "id_student", "SK_ID_CURR", "PolNum", "IDpol", "Policy Number", "id"),
        *("customerID", "custid", "acct_no", "branch_customer_id", "MRN", "Kundennummer", "who"),
    ],
)
def test_an_identifier_is_known_under_any_name(name):
    assert found(visits(**{name: PERSON + 1000})).repeating == name


@pytest.mark.parametrize("name", ["matricule", "customer", "Applicant #", "id_of_applicant"])
def test_issued_numbers_need_not_count_up(name):
    issued = np.random.default_rng(3).integers(10**6, 10**7, PEOPLE)[PERSON]
    assert found(visits(**{name: issued})).repeating == name


def test_a_person_may_have_many_rows():
    person = np.arange(150).repeat(36)
    assert found(visits(person, employee=[f"E{one}" for one in person])).repeating == "employee"


def test_text_that_follows_the_person_is_an_identifier():
    assert found(visits(dossier=[f"K-{one * 7919:x}" for one in PERSON])).repeating == "dossier"


@pytest.mark.parametrize(
    "name",
    [
        *(
            "branch_id",
            "job_code",
            "zip_code",
            "admission_type_id",
            "loan_officer_id",
            "filiale_id",
        ),
        *("DAYS_ID_PUBLISH", "num_accounts", "number_of_customer", "customer_type_id", "paid"),
    ],
)
def test_what_people_share_is_no_identifier(name):
    assert found(visits(**{name: SHARED})).names == ()


def test_a_measure_that_follows_the_person_is_no_identifier():
    income = np.random.default_rng(2).integers(20_000, 90_000, PEOPLE)[PERSON]
    assert found(visits(income=income, loan=income, height=PERSON / 7)).names == ()
    assert found(visits(house_price=(income // 100 + 100) * 1000)).names == ()


def test_row_numbers_that_start_again_are_no_people():
    identifiers = found(visits(np.arange(2000), id=np.arange(2000) % 1000))
    assert (identifiers.names, identifiers.repeating) == (("id",), None)


def test_the_identifier_with_the_fewest_people_serves():
    frame = visits(loan_id=np.arange(len(PERSON)) // 2, customer_id=PERSON, row_id=range(2000))
    identifiers = found(frame)
    assert identifiers.repeating == "customer_id"
    assert identifiers.names == ("loan_id", "customer_id", "row_id")


@pytest.mark.parametrize(
    "keys",
    [{}, {"drop": ["member_no"]}, {"categorical": ["member_no"]}, {"features": ["x", "member_no"]}],
)
def test_nobody_is_in_two_parts_and_the_identifier_is_no_feature(keys):
    dataset = prepared(visits(member_no=PERSON), **keys)
    assert sum(map(len, parts_by_person(dataset, PERSON))) == PEOPLE
    assert list(dataset.schema.columns) == ["x"]
    assert dataset.summary.split.by == "member_no"
    assert dataset.holdout.clusters is not None
    assert warned(dataset, "'member_no'", "2,000 rows", "400 people")


def test_false_says_that_rows_are_independent():
    dataset = prepared(visits(member_no=PERSON), split_by=False)
    assert sum(map(len, parts_by_person(dataset, PERSON))) > PEOPLE
    assert dataset.holdout.clusters is None
    assert list(dataset.schema.columns) == ["x"]


def test_a_column_that_is_no_identifier_can_split_the_rows_and_be_a_feature():
    dataset = prepared(visits(site=SHARED % 40), split_by="site", features=["x", "site"])
    assert "site" in dataset.schema.columns


def test_a_given_split_that_divides_people_is_refused():
    frame = visits(member_no=PERSON, part=np.resize(PARTS, len(PERSON)))
    with pytest.raises(InputError, match=r"'member_no'.*split_by = false"):
        prepared(frame, split="part")


def test_a_stand_in_is_not_one_person():
    dataset = prepared(visits(member_no=np.where(PERSON % 4, PERSON, 0)))
    assert warned(dataset, "800 people")


def test_small_groups_keep_their_larger_holdout():
    women = prepared(visits(member_no=PERSON)).summary.group_parts["sex"]["f"]
    assert women.holdout > 0.3 * (women.train + women.validation + women.holdout)


def test_a_few_repeats_cost_no_margin():
    person = np.sort(np.r_[np.arange(6000), np.arange(0, 6000, 500)])
    frame = visits(person, policy_no=person)
    kept, ignored = prepared(frame), prepared(frame, split_by=False)
    assert sum(map(len, parts_by_person(kept, person))) == 6000
    assert kept.summary.split.few_repeats
    margins = [fair_margin(study().limit, one.holdout, 1, None) for one in (kept, ignored)]
    assert margins[0] == pytest.approx(margins[1], rel=0.02)


def test_repeats_are_not_few_if_a_small_group_has_them():
    person = np.sort(np.r_[np.arange(6000), np.arange(12)])
    frame = visits(person, policy_no=person).assign(sex=np.where(person < 200, "f", "m"))
    assert prepared(frame).holdout.clusters is not None


def test_a_row_number_is_a_feature_only_if_it_is_listed():
    frame = visits().sort_values("approved").assign(seq=np.arange(len(PERSON)))
    assert prepared(frame).schema.columns == ("x",)
    assert prepared(frame, numeric=["seq"]).schema.columns == ("x", "seq")
