import numpy as np
import pandas as pd
import pytest

import fairtune
from tests.support.decisions import HIRED, decisions

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def jobs(**groups):
    return pd.concat([decisions(counts).assign(job=job) for job, counts in groups.items()])


def test_a_breach_in_one_category_must_stand_out_among_all_of_them():
    slight, even = {"f": (330, 1000), "m": (470, 1000)}, {"f": (200, 400), "m": (200, 400)}
    keys = {**HIRED, "rule": "four-fifths", "by": "job"}
    others = {f"job {number}": even for number in range(29)}
    alone = fairtune.audit(jobs(clerk=slight), **keys)
    among = fairtune.audit(jobs(clerk=slight, **others), **keys)
    assert (alone.verdict, among.verdict) == ("not_met", "unconfirmed")
    clerk = among["categories"][0]
    assert clerk["bound"] == alone["bound"]
    strict = fairtune.audit(jobs(clerk=slight), **keys, confidence=1 - 0.05 / 30)
    assert clerk["opposite"] == pytest.approx(strict["opposite"])


@pytest.mark.parametrize(
    ("share", "keys", "verdict"),
    [(0.85, {}, "not_met"), (1, {}, "confirmed"), (0.85, {"threshold": 60_000}, "not_met")],
)
def test_who_is_above_the_median_has_no_part_in_a_gap_of_means(share, keys, verdict):
    frame = pd.DataFrame({"sex": ["f", "m"] * 2000, "job": np.repeat(["cook", "pilot"], 2000)})
    pay = np.where(frame["job"] == "cook", 30_000, 90_000) * np.where(frame["sex"] == "f", share, 1)
    frame["pay"] = pay * np.random.default_rng(1).lognormal(0, 0.08, 4000)
    audit = fairtune.audit(
        frame, sensitive="sex", score="pay", metric="smd", limit=0.25, by="job", **keys
    )
    assert [part["verdict"] for part in audit["categories"]] == [verdict] * 2


def test_new_york_s_share_is_of_all_the_rows():
    frame = jobs(
        cook={"a": (2500, 5000), "b": (4, 80)},
        pilot={"a": (500, 1000), "b": (500, 1000), "c": (5, 100)},
    )
    keys = {**HIRED, "by": "job", "limit": 0.8}

    def judged(audit):
        return [
            [row["group"] for row in part["groups"] if row["in_target"]]
            for part in audit["categories"]
        ]

    by_law = fairtune.audit(frame, **keys, rule="nyc-ll144")
    assert (by_law.verdict, judged(by_law)) == ("not_met", [["a", "b"], ["a", "b"]])
    by_choice = fairtune.audit(frame, **keys, metric="impact_ratio", min_group_share=0.02)
    assert judged(by_choice) == [["a"], ["a", "b", "c"]]
