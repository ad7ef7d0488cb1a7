import numpy as np
import pytest
import torch

from fairtune.models.objective import FairnessTerm, LossInputs
from fairtune.models.protocol import PenaltyConfig
from fairtune.penalties.protocol import Options
from tests.support.studies import Bench, table


def test_with_weights_the_penalty_is_steepest_at_the_threshold_that_will_be_used():
    frame = table(2000)
    frame["w"] = np.where(frame["approved"] == "yes", 1.0, 20.0)
    problem = Bench(frame, weight="w", selection_rate=0.1).problem
    margins = 4 * problem.train.labels + np.random.default_rng(0).normal(size=len(problem.train))
    leaf = torch.tensor(margins, requires_grad=True)
    term = FairnessTerm(problem, PenaltyConfig("dp", 1.0, Options()))
    term(leaf, LossInputs.of(problem.train, problem, torch.float64)).backward()

    weights, first = problem.train.weights, problem.train.sensitive[0].codes == 0
    steepest = margins[first][np.abs(leaf.grad.numpy() / weights)[first].argmax()]
    assert steepest == pytest.approx(problem.rule.threshold_for(margins, weights), abs=0.1)
