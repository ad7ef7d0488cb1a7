import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from fairtune import InputError
from fairtune.penalties import cvm_dependence, ranks, soft_rank
from tests.penalties.samples import biased, slope

lists = st.lists(st.integers(-500, 500).map(lambda whole: whole / 100), min_size=1, max_size=40)


@pytest.mark.parametrize("backend", ["scipy", "torchsort"])
@pytest.mark.parametrize("epsilon", [1e-3, 0.05, 1.0])
def test_it_equals_torchsort(backend, epsilon):
    torchsort = pytest.importorskip("torchsort")
    values = biased(60).hidden.T.contiguous()
    ours = soft_rank(values, epsilon, backend=backend)
    theirs = torchsort.soft_rank(values, regularization="l2", regularization_strength=epsilon)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(slope(ours.sin().sum(), values), slope(theirs.sin().sum(), values))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_both_back_ends_give_the_same_dependence(device):
    pytest.importorskip("torchsort")
    batch = biased(200, device=device)
    first, second = (
        cvm_dependence(batch.scores, batch.sensitive, 2e-3, backend=backend)
        for backend in ("scipy", "torchsort")
    )
    torch.testing.assert_close(first, second)
    torch.testing.assert_close(slope(first, batch.scores), slope(second, batch.scores))


@given(lists)
def test_a_tiny_epsilon_gives_hard_ranks_with_ties_averaged(values):
    assert soft_rank(torch.tensor(values), 1e-9).tolist() == pytest.approx(rankdata(values))


@given(lists)
def test_ranks_are_linear_from_twice_the_range_over_n(values):
    values = torch.tensor(values, dtype=torch.float64)
    span = max(float(values.max() - values.min()), 0.01)
    epsilon = 2.000001 * span / len(values)
    assert ranks.is_linear(span, len(values), epsilon)
    expected = (values - values.mean()) / epsilon + (len(values) + 1) / 2
    torch.testing.assert_close(soft_rank(values, epsilon), expected)


def test_it_passes_a_gradient_check():
    assert torch.autograd.gradcheck(lambda values: soft_rank(values, 0.02), biased(20).scores)


def test_no_values_have_no_ranks():
    assert soft_rank(torch.zeros(0)).shape == (0,)


def test_a_missing_torchsort_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(ranks, "_imports", lambda module: False)
    with pytest.raises(InputError, match="--no-build-isolation"):
        soft_rank(torch.zeros(3), backend="torchsort")
