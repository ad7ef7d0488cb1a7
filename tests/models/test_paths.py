"""Each family's path: the models that the rounds of a fine-tuning leave."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from fairtune.models.effects import reversed_effects
from fairtune.models.paths import ModelPath
from fairtune.models.registry import find
from fairtune.models.saved import SavedModel
from tests.support.proxies import proxy_table
from tests.support.studies import CARD, MLP, TREES, Bench

KEYS = {"trees": TREES, "scorecard": CARD, "mlp": MLP | {"correction_rounds": 25}}
FAMILIES = pytest.mark.parametrize("family", KEYS)


class Walk:
    """A whole path, read back from its files."""

    def __init__(self, frame, keys, *, holds=True):
        bench = self.bench = Bench(frame, **keys)
        self.baseline, self.rows = bench.train(), bench.data.validation.features
        self.plain = bench.trainer.held_effects(self.baseline.scorer)
        held = self.plain if holds else {}
        run = bench.trainer.run(bench.proposal("cs"), 0, self.baseline.scorer, held)
        self.rounds, start = list(run.rounds), bench.trainer.problem.start
        files = ModelPath(run.checkpoints(), [one.points for one in self.rounds], start).files()
        family = find(keys["family"])
        self.path = ModelPath.from_files(files, family, run.params, bench.data.schema, start)

    def model(self, step):
        model = replace(self.baseline, scorer=self.path.at(step % len(self.rounds)))
        return SavedModel.from_files(model.files())

    def turned(self, step):
        return reversed_effects(
            self.model(step).scorer, self.baseline.schema, self.rows, self.plain
        )

    def assert_predicts_as_in_training(self):
        along = self.path.margins(self.rows)
        for step in (0, len(self.rounds) // 2, len(self.rounds) - 1):
            expected = pytest.approx(self.rounds[step].validation, abs=1e-3)
            assert self.model(step).scorer.margins(self.rows) == expected
            assert along(step) == expected


@cache
def walk(family, *, holds=True):
    return Walk(proxy_table(4000), KEYS[family], holds=holds)


@FAMILIES
def test_lambda_rises_at_every_step_and_the_gap_closes(family):
    found = walk(family)
    assert (np.diff([one.strength for one in found.rounds]) > 0).all()
    before, first, last = (
        found.bench.figures(model)["dp_gap"]
        for model in (found.baseline, found.model(0), found.model(-1))
    )
    assert first == pytest.approx(before, abs=0.05)
    assert last < 0.7 * before


@FAMILIES
def test_a_saved_step_predicts_as_in_training(family):
    walk(family).assert_predicts_as_in_training()


@FAMILIES
def test_no_step_turns_round_an_effect_that_a_free_path_does(family):
    assert "debt" in walk(family, holds=False).turned(-1)
    held = walk(family)
    assert not any(held.turned(step) for step in range(len(held.rounds) - 1, 0, -4))


@pytest.mark.parametrize("family", ["trees", "scorecard"])
def test_the_reasons_of_a_held_model_add_up_to_its_margin(family):
    found = walk(family)
    scorer = found.model(-1).scorer
    assert np.ptp(scorer.margins(found.rows) - scorer.contributions(found.rows).sum(axis=1)) < 1e-6


@pytest.mark.parametrize("family", ["trees", "scorecard"])
def test_monotone_holds_for_every_row_at_every_step(family):
    found = Walk(proxy_table(4000), KEYS[family] | {"monotone": {"debt": -1}})
    rows, column = found.rows.take(slice(100)), found.baseline.schema.numeric.index("debt")
    margins = []
    for debt in np.linspace(-3, 4, 15):
        numbers = rows.numbers.copy()
        numbers[:, column] = debt
        along = found.path.margins(replace(rows, numbers=numbers))
        margins.append([along(step) for step in range(len(found.rounds))])
    assert np.diff(margins, axis=0).max() <= 1e-9


@FAMILIES
def test_a_path_from_the_incumbent_keeps_its_score(family):
    frame = proxy_table(3000)
    frame["today"] = 2 * frame.pop("wealth") + frame.pop("skill")
    found = Walk(frame, KEYS[family] | {"incumbent": "today", "start_from": "incumbent"})
    found.assert_predicts_as_in_training()
    assert found.bench.figures(found.model(0))["accuracy"] > 0.75
