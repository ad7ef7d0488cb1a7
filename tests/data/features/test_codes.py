"""A column of codes, some of which have letters, holds categories."""

import numpy as np
import pytest

from fairtune.api.study_files import check, init
from fairtune.tables.kinds import kind_of
from tests.data.support import column_of, loans, options

NUMBERS = [str(number) for number in range(300, 700)]


@pytest.mark.parametrize(
    ("strays", "kind"),
    [
        (["V57", "V58.1", "E909"], "category"),
        (["0001F", "0042T", "3074F", "unknown"], "category"),
        (["V57"] * 12, "category"),
        (["x12"], "number"),
        (["12K", "40K", "1M", "1O0", "12kg"], "number"),
        (["pending", "see note", "refused"], "number"),
    ],
)
def test_codes_with_letters_are_told_from_slips_and_words(strays, kind):
    assert kind_of(column_of(NUMBERS + strays), options()) == kind


def test_init_keeps_the_codes_with_letters(tmp_path):
    codes = np.resize([*NUMBERS[:96], "V57", "V58", "E909"], 2000)
    loans(2000).assign(diagnosis=codes).to_csv(path := tmp_path / "stays.csv", index=False)
    keys = {"target": "approved", "favourable": "yes", "sensitive": "sex"}
    written = init(path, output=tmp_path / "stays.toml", **keys)
    assert "diagnosis" not in written.spec.data.numeric
    assert check(written.path).data["features"]["diagnosis"] == "categorical"
