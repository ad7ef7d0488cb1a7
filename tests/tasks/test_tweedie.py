import numpy as np
import pytest
import torch
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance, roc_auc_score

from fairtune.metrics.utilities import Labelled
from fairtune.tasks.registry import TASKS, task_from_json, task_to_json
from fairtune.tasks.tweedie import Gamma, Poisson, Tweedie

random = np.random.default_rng(0)
SCORES, WEIGHTS = random.gamma(3, 0.2, 500), random.uniform(0.1, 1, 500)
AMOUNTS = random.gamma(2, SCORES / 2)


@pytest.mark.parametrize("task", [Poisson(), Tweedie(power=1.3), Gamma()], ids=lambda t: t.name)
def test_the_deviance_is_that_of_scikit_learn(task):
    labels = AMOUNTS if task.power == 2 else AMOUNTS * (AMOUNTS > 0.4)
    rows = Labelled(SCORES, SCORES, labels, WEIGHTS, task=task)
    keys = {"sample_weight": WEIGHTS, "power": task.power}
    assert -rows.neg_deviance() == pytest.approx(mean_tweedie_deviance(labels, SCORES, **keys))
    assert rows.deviance_explained() == pytest.approx(d2_tweedie_score(labels, SCORES, **keys))


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("name", TASKS)
def test_every_task_has_the_gradient_of_its_loss_and_is_stored_whole(name, direction):
    task = TASKS[name](direction=direction)
    labels = task.sign * (AMOUNTS > 0.5 if task.is_classification else AMOUNTS) * 1.0
    margins = np.log(SCORES)
    leaf = torch.tensor(margins, requires_grad=True)
    losses = task.losses(leaf, torch.tensor(labels), torch)
    (losses @ torch.tensor(WEIGHTS)).backward()
    gradient, hessian = task.derivatives(margins, labels, WEIGHTS)
    assert gradient == pytest.approx(leaf.grad.numpy())
    assert (hessian > 0).all()
    assert task.losses(margins, labels) == pytest.approx(losses.detach().numpy())
    assert task.margins(task.scores(margins)) == pytest.approx(margins)
    assert (np.diff(task.scores(np.sort(margins))) > 0).all()
    assert task_from_json(task_to_json(task), direction) == task


def test_the_gini_index_follows_from_the_auc_of_a_claim_even_with_ties():
    claimed, tied = (AMOUNTS > 0.7) * 1.0, SCORES.round(1)
    rows = Labelled(tied, tied, claimed, WEIGHTS)
    auc = roc_auc_score(claimed, tied, sample_weight=WEIGHTS)
    assert rows.gini() == pytest.approx((2 * auc - 1) * (1 - np.average(claimed, weights=WEIGHTS)))
