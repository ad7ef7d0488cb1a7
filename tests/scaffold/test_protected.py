import numpy as np
import pandas as pd
import pytest

from fairtune.scaffold.protected import attribute_hinted, attribute_named, protected_columns
from fairtune.tables.reading import table_from_frame
from tests.data.support import options

NAMES = {
    "sex": ["Gender", "applicant_sex", "isFemale", "sex_M", "isfemale", "pregnant", "sexcd"],
    "race": [
        "derived_race",
        "RAC1P",
        "racecat",
        "pctblack",
        "white",
        "p_black",
        "African-American",
        "race_Other",
        "RACBLK",
        "black_nh",
        "two_or_more_races",
    ],
    "ethnicity": ["EthnicGroup", "non_hispanic", "HISP"],
    "age": [
        "AGEP",
        "age_over_40",
        "agelt62",
        "Age (years)",
        "date_of_birth",
        "over_40",
        "DOB",
        "co-applicant_age_above_62",
        "age_at_origination",
        "DAYS_BIRTH",
        *("age_sq", "agecat", "AGEGRP", "ageband", "bdate", "BRTHDT", "dateofbirth", "yr_birth"),
    ],
    "birthplace": ["native-country", "POBP", "country_of_birth", "nationality"],
    "religion": ["religion", "is_muslim"],
    "disability": ["has_disability", "disabled", "DIS"],
    None: [
        *("account_age", "age_of_building", "mortgage", "wage", "white_collar", "black_list"),
        *("Essex", "manager", "man_hours", "grace_period", "birth_weight", "over_100", "p"),
        *("page", "coverage", "agent", "agency", "blacklist", "trace", "percentage", "usage"),
    ],
}


@pytest.mark.parametrize("attribute", NAMES)
def test_a_name_shows_its_attribute(attribute):
    assert {name: attribute_named(name) for name in NAMES[attribute]} == dict.fromkeys(
        NAMES[attribute], attribute
    )


def found(**columns):
    table = table_from_frame(pd.DataFrame(columns), options())
    return protected_columns(table, table.names)


def test_values_show_an_attribute_whatever_the_name():
    held = found(q1=["Male", "Female"], q2=["White", "Asian"], paint=["white", "black"])
    assert {name: one.columns for name, one in held.items()} == {"sex": ["q1"], "race": ["q2"]}


def test_hispanic_is_among_the_races_only_where_it_excludes_them():
    races = {"black": [1, 0, 0], "white": [0, 1, 0]}
    assert list(found(**races, hispanic=[0, 0, 1])["race"].flags) == ["Black", "White", "Hispanic"]
    assert list(found(**races, hispanic=[0, 1, 1])["race"].flags) == ["Black", "White"]


def test_probabilities_are_not_flags():
    race = found(p_black=[0.2, 0.9], prob_white=[0.8, 0.1])["race"]
    assert (race.flags, race.probabilities) == ({}, {"Black": "p_black", "White": "prob_white"})


def test_a_near_miss_is_a_hint():
    assert [attribute_hinted(name) for name in ("account_age", "mortgage")] == ["age", None]


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ("pred.whi pred.bla pred.his pred.oth", ["White", "Black", "Hispanic", "Other"]),
        ("white black native multiple", ["White", "Black", "Native", "Multiple"]),
        ("geo_wht geo_blk geo_api geo_2prace", ["Wht", "Blk", "Api", "2 prace"]),
    ],
)
def test_probabilities_that_add_up_to_one_are_one_set(names, groups):
    random = np.random.default_rng(0)
    shares = dict(zip(names.split(), random.dirichlet([1] * 4, 200).round(3).T, strict=True))
    held = found(used=random.random(200), rate=random.random(200) / 20, **shares)
    assert list(held) == ["race"]
    assert held["race"].probabilities == dict(zip(groups, shares, strict=True))


def test_other_shares_that_add_up_to_one_are_no_attribute():
    assert not found(stocks=[0.2, 0.5, 0.7], bonds=[0.8, 0.5, 0.3])


def test_age_bands_and_titles_are_known_by_their_values():
    held = found(
        q1=["18-24", "25-64", "65+"],
        q2=["Mr.", "Mrs", "Ms"],
        staff=["1-9", "10-49", "50+"],
        size=["S", "M", "L"],
    )
    assert {name: one.columns for name, one in held.items()} == {"age": ["q1"], "sex": ["q2"]}
