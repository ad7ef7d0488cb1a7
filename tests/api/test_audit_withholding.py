import numpy as np
import pandas as pd
import pytest

import fairtune
from tests.support.delivered import cli  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ASKED = {"decision": "hired", "favourable": 1}


def people(rows=2000, seed=0, races=(0.6, 0.4), jobs=2):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "race": random.choice(list("ABCD")[: len(races)], rows, p=races),
            "sex": random.choice(["f", "m"], rows),
            "job": random.choice(list("wxyz")[:jobs], rows),
            "hired": random.integers(0, 2, rows),
        }
    )


@pytest.mark.parametrize("few", [1, 2])
@pytest.mark.parametrize(
    "flags",
    [[], ["--sensitive", "sex"], ["--by", "job"], ["--sensitive", "sex", "--rule", "nyc-ll144"]],
)
def test_no_output_changes_with_the_decision_of_a_group_of_one_or_two(cli, tmp_path, few, flags):
    frame, told = people(), []
    for hired in (0, 1):
        frame.loc[: few - 1, ["race", "hired"]] = "Z", hired
        frame.to_csv(tmp_path / "t.csv", index=False)
        asked = ["--sensitive", "race", "--decision", "hired", "--favourable", "1", "--limit", 0.7]
        done = cli("audit", tmp_path / "t.csv", *asked, *flags, "--out", tmp_path / "out")
        files = [(tmp_path / f"out/audit.{kind}").read_text() for kind in ("json", "html")]
        lines = "\n".join([done.stdout, *files]).splitlines()
        told.append([line for line in lines if "sha256" not in line.lower().replace("-", "")])
    assert told[0] == told[1]
    assert f"Z ({few} row" in done.stdout


def test_the_other_groups_keep_their_figures_and_the_small_one_bars_a_pass():
    frame = people()
    frame.loc[0, "race"] = "Z"
    audit = fairtune.audit(frame, sensitive="race", **ASKED, limit=0.2)
    groups = audit.groups.set_index("group")
    assert groups["selection_rate"][:2].tolist() == pytest.approx(
        frame.groupby("race")["hired"].mean()[:2].tolist()
    )
    assert (groups["rows"]["Z"], audit["rows"], audit["withheld"]) == (1, 2000, 1)
    assert audit.verdict == "unconfirmed"
    assert "Too few people are in 'Z'" in audit["reason"]
    keys = {"sensitive": "race", **ASKED, "limit": 0.2}
    assert fairtune.audit(frame, **keys, min_group_share=0.01).verdict == "confirmed"
    frame.loc[(frame["race"] == "B") & (frame.index > 300), "hired"] = 0
    assert fairtune.audit(frame, **keys).verdict == "not_met"


def test_a_small_combination_is_covered_by_others_and_changes_no_judged_figure():
    frame = people()
    frame.loc[:39, "race"], frame.loc[:39, "sex"] = ["C"] * 20 + ["D"] * 20, ["f", "m"] * 20
    frame.loc[2:19, "sex"] = "m"
    audit = fairtune.audit(frame, sensitive=["race", "sex"], **ASKED)
    groups = audit.groups.set_index("group")["selected"]
    assert list(groups.index[groups.isna()]) == ["C & f", "C & m", "D & f", "D & m"]
    assert groups[["f", "m"]].tolist() == frame.groupby("sex")["hired"].sum().tolist()
    assert audit["selected"] == frame["hired"].sum()


def test_one_person_with_several_rows_is_a_group_of_one():
    frame = people().assign(person=np.arange(2000))
    frame.loc[:4, ["race", "person"]] = "Z", 0
    audit = fairtune.audit(frame, sensitive="race", **ASKED, split_by="person")
    assert [audit["groups"][-1][key] for key in ("rows", "selected")] == [5, None]


def counts_shown(frame, **keys):
    audit = fairtune.audit(frame, sensitive=["race", "sex"], by="job", **ASKED, **keys).to_json()
    return [
        count
        for part in (audit, *audit["categories"])
        for count in (part["selected"], *(row["selected"] for row in part["groups"]))
        if count is not None
    ]


@pytest.mark.parametrize(("seed", "keys"), [(0, {}), (1, {"intersect": True})])
def test_no_sum_of_the_counts_shown_gives_a_small_group_away(seed, keys):
    frame = people(50, seed, races=(0.6, 0.3, 0.1))
    frame.loc[0, "job"] = "alone"
    cells = frame.groupby(["job", "race", "sex"]).ngroup()
    # The counts are linear in the decisions, so selecting one cell at a time finds the whole map.
    everybody = np.array(counts_shown(frame.assign(hired=1), **keys))
    weights = np.column_stack(
        [
            everybody - counts_shown(frame.assign(hired=1 * (cells != cell)), **keys)
            for cell in range(cells.max() + 1)
        ]
    )
    small = np.flatnonzero(np.bincount(cells) <= 2)
    assert len(small) >= 3
    rank = np.linalg.matrix_rank(weights)
    for cell in small:
        secret = np.eye(weights.shape[1])[cell]
        assert np.linalg.matrix_rank(np.vstack([weights, secret])) > rank
