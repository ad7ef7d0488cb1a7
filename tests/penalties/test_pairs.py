"""The divergences of histograms, against those of the rows themselves."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.stats import rankdata

from fairtune.penalties import cs_divergence
from fairtune.penalties.pairs import DIVERGENCES, NODES
from fairtune.penalties.protocol import Options

ROWS = 1500


def drawn(*shapes):
    """Return groups of scores that lie on the nodes, and their histograms."""
    random, last = np.random.default_rng(0), len(NODES) - 1
    places = [np.rint(random.beta(shape, 2, ROWS) * last).astype(int) for shape in shapes]
    histograms = np.array([np.bincount(one, minlength=len(NODES)) / ROWS for one in places])
    return [NODES[one] for one in places], histograms


@pytest.mark.parametrize("bandwidth", [0.1, 0.6])
def test_each_pairs_cs_is_the_divergence_of_its_rows(bandwidth):
    groups, histograms = drawn(1, 2, 4)
    found, _ = DIVERGENCES["cs"](histograms, Options(bandwidth=bandwidth), 3 * ROWS)
    codes = torch.arange(2).repeat_interleave(ROWS)
    for i, j in combinations(range(3), 2):
        scores = torch.tensor(np.r_[groups[i], groups[j]])
        expected = float(cs_divergence(scores, codes, bandwidth=bandwidth))
        assert [found[i, j], found[j, i]] == pytest.approx([expected] * 2, rel=0.01)


@pytest.mark.parametrize("shape", [2, 5])
def test_with_hard_ranks_the_cvm_of_two_groups_is_chatterjees_xi(shape):
    groups, histograms = drawn(1, shape)
    scores = np.concatenate(groups)
    below = np.array([(one[:, None] <= scores).mean(axis=0) for one in groups])
    pooled = rankdata(scores, "max") / len(scores)
    xi = below.var(axis=0).mean() / (pooled * (1 - pooled)).mean()
    found, _ = DIVERGENCES["cvm"](histograms, Options(epsilon=1e-9), 2 * ROWS)
    assert found[0, 1] == pytest.approx(xi)


@pytest.mark.parametrize(
    ("name", "options"),
    [("cs", {"bandwidth": 0.3}), ("cvm", {})],
)
def test_the_gradient_is_the_slope_of_the_weighted_sum(name, options):
    """People change places between two groups, which leaves the pooled ranks as they are."""
    histograms, weights = drawn(1, 2, 4)[1], np.array([[0, 1, 2], [1, 0, 0.5], [2, 0.5, 0]])
    move = np.outer([1, -1, 0], np.random.default_rng(1).normal(size=len(NODES))) * 1e-7

    def at(histograms):
        return DIVERGENCES[name](histograms, Options(**options), 3 * ROWS)

    rise = (weights * (at(histograms + move)[0] - at(histograms - move)[0])).sum() / 4
    assert (at(histograms)[1](weights) * move).sum() == pytest.approx(rise, rel=1e-4)
