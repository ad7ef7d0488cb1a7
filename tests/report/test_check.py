"""What ``check`` says of the plan, the margin and the keys of a review."""

import pytest

from fairtune.api.study_files import check_table
from fairtune.report import check
from fairtune.spec import load_study
from tests.support.studies import table, write_study


def checked(folder, frame, **keys):
    spec = load_study(write_study(folder, frame, **keys))
    result = check_table(spec, folder)
    data = result.data
    lines = [*check.row_lines(data), *check.column_lines(data)]
    return result, "\n".join([*lines, *check.outlook_lines(result, spec.limit)])


def test_it_shows_the_plan_and_what_more_rows_would_buy(tmp_path):
    frame = table(4000)
    frame.loc[3000:, "approved"] = None
    keys = {"reference": {"sex": "male"}, "payoff": {"good": 1, "bad": -5}}
    result, text = checked(tmp_path, frame, **keys)
    now, _, fourfold = result.margins
    assert (now.rows, fourfold.rows) == (4000, 16_000)
    assert fourfold.margin == pytest.approx(now.margin / 2, rel=0.15)
    assert "1,000 rows have no outcome" in text
    assert f"({(frame.approved[:3000] == 'yes').mean():.1%} of the outcomes)" in text
    assert "earns 1 if its label is favourable, and -5 if not" in text
    assert "They need no outcome" in text
    female, male = check.group_rows(result.data)
    assert (female[2], male[2]) == ("yes", "as the reference")
    parts = result.data.group_parts["sex"]["male"]
    assert male[-1].startswith(f"{100 * parts.train / (frame.sex == 'male').sum():.0f}/")


def test_it_does_not_speak_of_a_limit_that_is_yet_to_be_found(tmp_path):
    result, text = checked(tmp_path, table(300), limit=None, max_utility_loss=0.01, metric="eo_gap")
    assert "costs no more than 0.01" in text
    assert "at most" not in text
    assert "They need an outcome" in text
    assert not any("limit of" in warning for warning in result.warnings)
