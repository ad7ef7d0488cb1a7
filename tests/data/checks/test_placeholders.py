"""-9999 and its like in a target, a score or a weight stop a command until they are explained."""

import numpy as np
import pandas as pd
import pytest

import fairtune
from fairtune import InputError
from fairtune.api import study_files
from fairtune.data.checks.placeholders import unexplained_placeholder
from fairtune.tables.reading import table_from_frame
from tests.data.support import loans, options

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(600, 50, 2000).round()
PAY = RANDOM.lognormal(11, 0.6, 2000).round(2)


def refusal(values, **keys):
    table = table_from_frame(pd.DataFrame({"x": values}), options(**keys))
    return unexplained_placeholder(table, "x", "score")


@pytest.mark.parametrize(
    ("values", "code", "rows"),
    [
        (POINTS, -9999, 40),
        (POINTS, -9999, 1),
        (POINTS, 9999, 1),
        (POINTS, -1, 40),
        (POINTS, 0, 40),
        (POINTS, 1_000_000, 1),
        (POINTS / 20 - 30, -999.9, 3),
        (POINTS / 1000, -1, 40),
        (PAY, 999_999, 40),
        (POINTS > 600, 99, 3),
    ],
)
def test_a_placeholder_is_named_with_its_remedies(values, code, rows):
    message = refusal(np.r_[values, [code] * rows])
    assert f"the score is {code} in {rows} row" in message
    assert "`missing`" in message


@pytest.mark.parametrize(
    "values",
    [
        *(POINTS, PAY, POINTS - 600, np.r_[PAY, [0] * 900, 5e7], RANDOM.poisson(0.2, 2000)),
        *(np.arange(2000) % 1000, np.arange(2000) % 3 - 1, np.minimum(POINTS + 350, 999)),
    ],
)
def test_ordinary_numbers_pass(values):
    assert refusal(values) is None


@pytest.mark.parametrize(
    "keys",
    [{"missing": [-9999]}, {"recode": {"x": {"-9999": 300}}}, {"recode": {"x": {"-9999": -9999}}}],
)
def test_an_explained_placeholder_passes(keys):
    assert refusal(np.r_[POINTS, [-9999] * 40], **keys) is None


def test_check_stops_too(tmp_path):
    coded("repaid", -99).to_csv(tmp_path / "rows.csv", index=False)
    (study := tmp_path / "study.toml").write_text(
        '[data]\npath = "rows.csv"\ntarget = "repaid"\nfavourable = 1\nsensitive = "sex"\n'
        "[fairness]\nlimit = 0.2\n"
    )
    with pytest.raises(InputError, match="the target is -99"):
        study_files.check(study)


def coded(name, code):
    frame = loans(2000).assign(points=POINTS, share=1 + PAY / PAY.max(), repaid=(POINTS > 590) * 1)
    return frame.assign(**{name: frame[name].mask(frame.index % 50 == 0, code)})


@pytest.mark.parametrize(("name", "code"), [("points", -9999), ("share", 9999), ("repaid", -99)])
def test_audits_and_studies_stop(name, code):
    frame = coded(name, code)
    keys = {
        "sensitive": "sex",
        "target": "repaid",
        "favourable": 1,
        "weight": "share",
        "limit": 0.2,
    }
    with pytest.raises(InputError, match=f"'{name}' has '{code}'.*placeholder"):
        fairtune.audit(frame, score="points", **keys)
    with pytest.raises(InputError, match=f"'{name}' has '{code}'.*placeholder"):
        fairtune.tune(frame, incumbent="points", **keys)
    kept = fairtune.audit(frame, score="points", keep={name: {"not": [code]}}, **keys)
    assert kept["rows"] == 1960


def test_a_target_may_be_zero_or_vast():
    table = table_from_frame(pd.DataFrame({"x": np.r_[POINTS, [0] * 900, 1e7]}), options())
    assert unexplained_placeholder(table, "x", "target") is None


def test_an_age_of_999_does_not_count_among_the_old():
    age = np.r_[18 + np.arange(1900) % 60, [999] * 100]
    rows = pd.DataFrame({"age": age, "hired": POINTS > 600})
    keys = {"sensitive": "age", "bins": {"age": [40]}, "decision": "hired", "favourable": True}
    with pytest.raises(InputError, match="the attribute is 999 in 100 rows"):
        fairtune.audit(rows, **keys)
    assert fairtune.audit(rows, missing={"age": [999]}, **keys)["unknown"] == {"age": 100}
