import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairtune.report import render_report
from tests.support.studies import CARD, run_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_report_says_nothing_of_a_feature_that_may_be_inside_the_corrected_score():
    """Wealth raises today's score and makes the gap, so the correction takes some of it back."""
    random = np.random.default_rng(0)
    behind = random.random(4000) < 0.4
    frame = pd.DataFrame(
        {"sex": np.where(behind, "f", "m"), "wealth": random.normal(-1.0 * behind)}
    )
    frame["today"] = expit(0.6 * frame["wealth"] + random.normal(size=4000))
    merit = frame["wealth"] + 4 * frame["today"] - 2 + random.logistic(size=4000)
    frame["approved"] = np.where(merit > 0, "yes", "no")
    budget = {"baseline_trials": 1, "sweep_trials": 4, "constrained_trials": 1}
    keys = {"incumbent": "today", "start_from": "incumbent", "monotone": {}}
    content = run_study(frame, model=CARD, **keys, **budget).to_json()
    selected = content["selected"]
    assert "wealth" not in selected["reversed_effects"]
    assert [effect["feature"] for effect in selected["explanation"]["effects"]] == ["today"]

    # The last release stored a share and an effect for every feature.
    gap = selected["explanation"]["attributes"]["sex"]
    for shares in (gap, gap["baseline"]):
        shares["features"]["wealth"] = shares["features"].pop("the correction")
        del shares["start_from"]
    selected["explanation"]["effects"][0]["feature"] = "wealth"
    drivers = render_report(content).partition('id="drivers"')[2].partition("</section>")[0]
    assert "without start_from" in drivers
    assert "wealth" not in drivers
