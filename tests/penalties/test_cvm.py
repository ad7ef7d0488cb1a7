from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from scipy.stats import chatterjeexi

from fairtune import InputError
from fairtune.penalties import cvm_dependence, soft_rank
from tests.penalties.samples import biased, build, slope

EPSILONS = [1e-4, 3e-3, 1.0]


@pytest.mark.parametrize("ties", ["averaged", "literal"])
@pytest.mark.parametrize("epsilon", [1e-8, 1e-15])
def test_hard_ranks_give_chatterjees_coefficient(ties, epsilon):
    batch = biased(200, 0)
    expected = chatterjeexi(batch.sensitive, batch.scores.detach()).statistic
    value = cvm_dependence(batch.scores, batch.sensitive, epsilon, ties=ties)
    assert value.item() == pytest.approx(expected, abs=1e-10)


def test_the_averaged_form_is_the_mean_over_orders_of_ties():
    batch, random = biased(600), np.random.default_rng(0)
    jittered = batch.sensitive.numpy() + random.random((400, 600)) / 2
    expected = chatterjeexi(jittered, batch.scores.detach().numpy(), axis=1).statistic.mean()
    averaged = cvm_dependence(batch.scores, batch.sensitive, 1e-9)
    literal = [
        cvm_dependence(batch.scores, batch.sensitive, 1e-9, ties="literal", seed=seed).item()
        for seed in range(200)
    ]
    assert averaged.item() == pytest.approx(expected, abs=0.005)
    assert np.mean(literal) == pytest.approx(expected, abs=0.005)
    assert np.std(literal) > 0.01


@pytest.mark.parametrize("epsilon", EPSILONS)
@pytest.mark.parametrize("decimals", [1, 12])
def test_groups_match_sums_over_all_pairs(epsilon, decimals):
    batch = biased(100)
    scores = batch.scores.detach().round(decimals=decimals).requires_grad_()
    ranks = soft_rank(scores, epsilon)

    def distance(part):
        # Rounding removes the last digits by which equal ranks can differ.
        differences = part[:, None] - part
        return (differences * differences.round(decimals=9).sign()).sum() / (
            len(part) * (len(part) - 1)
        )

    parts = [ranks[batch.sensitive == group] for group in range(3)]
    expected = 1 - sum(len(part) / 100 * distance(part) for part in parts) / distance(ranks)
    value = cvm_dependence(scores, batch.sensitive, epsilon)
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(slope(value, scores), slope(expected, scores))


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_the_literal_form_is_the_papers(epsilon):
    batch, n = biased(80, 0), 80
    soft = soft_rank(batch.scores, epsilon)[batch.sensitive.argsort()]
    ranks = (soft - soft.min()) / (soft.max() - soft.min()) * (n - 1) + 1
    above = n + 1 - ranks
    expected = 1 - n * ranks.diff().abs().sum() / (2 * (above * (n - above)).sum())
    value = cvm_dependence(batch.scores, batch.sensitive, epsilon, ties="literal")
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(slope(value, batch.scores), slope(expected, batch.scores))


def test_the_penalty_averages_over_sixteen_neighbours():
    batch = biased(400, 0)
    path = batch.scores.detach()[batch.sensitive.argsort()]
    near = torch.cat([(path[lag:] - path[:-lag]).abs() for lag in range(1, 17)]).mean()
    expected = 1 - near.item() / pdist(path[:, None]).mean()
    assert build("cvm")(batch).item() == pytest.approx(expected**2)
    assert build("cvm-absolute")(batch).item() == pytest.approx(expected)


def test_the_order_of_the_rows_is_not_mistaken_for_a_tied_attribute():
    ages = (torch.arange(2000) % 5).double()
    assert abs(cvm_dependence(torch.linspace(0, 1, 2000), ages)) < 0.06


def test_groups_of_one_row_show_no_dependence():
    assert cvm_dependence(biased(30).scores, torch.arange(30)).item() == 0


def test_scores_that_draw_together_fade_instead_of_exploding():
    batch = biased(1000)
    gradients = []
    for scale in (1e-2, 1e-4, 1e-8):
        scores = 0.5 + scale * batch.scores
        gradients.append(slope(build("cvm")(replace(batch, scores=scores)), scores).norm())
    assert gradients == sorted(gradients, reverse=True)


@pytest.mark.parametrize("epsilon", EPSILONS)
def test_light_rows_do_not_take_up_ranks(epsilon):
    batch = biased(100)
    scores = torch.cat([batch.scores, batch.scores.detach() / 3])
    weights = torch.tensor([1, 1e-9]).repeat_interleave(100)
    value = cvm_dependence(scores, batch.sensitive.repeat(2), epsilon / 2, weights=weights)
    torch.testing.assert_close(value, cvm_dependence(batch.scores, batch.sensitive, epsilon))


@pytest.mark.parametrize("groups", [3, 0])
@pytest.mark.parametrize("ties", ["averaged", "literal"])
@pytest.mark.parametrize("epsilon", [0.01, 1.0])
def test_it_passes_a_gradient_check(groups, ties, epsilon):
    batch = biased(24, groups)
    assert torch.autograd.gradcheck(
        lambda scores: cvm_dependence(scores, batch.sensitive, epsilon, ties=ties), batch.scores
    )


@pytest.mark.parametrize("ties", ["averaged", "literal"])
def test_a_diverged_score_shows_in_the_value(ties):
    scores = torch.tensor([0, torch.nan, 1, 0.5])
    assert cvm_dependence(scores, torch.tensor([0, 1, 1, 0]), ties=ties).isnan()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": torch.zeros(4, 1)}, r"Reshape it to \(n,\)"),
        ({"sensitive": torch.zeros(4, 2)}, "one value a row"),
        ({"epsilon": float("nan")}, "above 0"),
        ({"neighbours": 0}, "from 1 up"),
        ({"ties": "random"}, "'averaged', 'literal'"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        cvm_dependence(**{"scores": torch.zeros(4), "sensitive": torch.arange(4)} | change)
