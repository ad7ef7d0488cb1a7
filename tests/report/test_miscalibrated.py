import numpy as np
import pytest
from scipy.special import expit

from fairtune.data.dataset import Features, Rows
from fairtune.explanation.performance import calibration_of
from fairtune.metrics import Sensitive
from fairtune.report.cautions.calibration import miscalibrated
from fairtune.results.explanation import ExplanationResult
from fairtune.tasks import LogLoss
from fairtune.tasks.tweedie import Poisson


def cautions(task, model, baseline=lambda margins, group: margins, size=8000, seed=0):
    random = np.random.default_rng(seed)
    group, margins = random.integers(0, 2, size), random.normal(-1.5, 1, size)
    is_binary = task.is_classification
    labels = random.random(size) < expit(margins) if is_binary else random.poisson(np.exp(margins))
    features = Features(np.empty((size, 0), np.float32), np.empty((size, 0), np.int32))
    rows = Rows(task, features, labels * 1.0, (Sensitive("sex", ("f", "m"), group, (True, True)),))
    calibration = {
        role: calibration_of(rows, task.scores(one(margins, group)))
        for role, one in (("model", model), ("baseline", baseline))
    }
    explanation = ExplanationResult(
        task=task.kind,
        multiplicative=task.is_multiplicative,
        rows=size,
        attributes={},
        effects=[],
        calibration=calibration,
        swaps={},
    )
    return [one.message for one in miscalibrated(explanation)]


def tilted(margins, group):
    return margins + 0.6 * group


@pytest.mark.parametrize("task", [LogLoss(), Poisson()], ids=lambda task: task.name)
class TestTheCaution:
    def test_it_names_the_group(self, task):
        (message,) = cautions(task, tilted)
        assert "For “m”, the model predicts" in message

    def test_it_finds_scores_that_are_right_only_on_average(self, task):
        (message,) = cautions(task, lambda margins, group: margins / 4 - 0.75)
        assert "In one band of scores" in message

    def test_a_miss_that_the_baseline_shares_gives_none(self, task):
        assert cautions(task, tilted, tilted) == []

    def test_chance_seldom_gives_one(self, task):
        def blurred(margins, group):
            return margins + 0.1 * np.sin(1000 * margins)

        assert sum(len(cautions(task, blurred, size=600, seed=seed)) for seed in range(100)) <= 3
