from itertools import combinations

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from fairtune import InputError
from fairtune.penalties import cs_divergence, direct
from tests.penalties.samples import biased, slope

KERNELS = {
    "gaussian": lambda x, y, width: rbf_kernel(x, y, gamma=0.5 / width**2),
    "laplacian": lambda x, y, width: np.exp(-cdist(x, y) / width),
    "polynomial": lambda x, y, width: polynomial_kernel(x, y, degree=2, gamma=1 / width),
}


def by_the_paper(points, groups, width, kernel="gaussian"):
    points = points.detach().numpy().reshape(len(points), -1)
    parts = [points[groups == group] for group in groups.unique()]

    def log_mean(x, y):
        return np.log(KERNELS[kernel](x, y, width).mean())

    return np.mean(
        [log_mean(p, p) + log_mean(q, q) - 2 * log_mean(p, q) for p, q in combinations(parts, 2)]
    )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("method", ["auto", "direct"])
@pytest.mark.parametrize("field", ["scores", "hidden"])
def test_it_is_the_papers_estimator(kernel, method, field):
    batch = biased(150, 4)
    points = getattr(batch, field)
    value = cs_divergence(points, batch.sensitive, 0.7, kernel=kernel, method=method)
    assert value.item() == pytest.approx(by_the_paper(points, batch.sensitive, 0.7, kernel), 1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [1e-5, 0.01, 0.05, 0.3, 10])
@pytest.mark.parametrize("shape", ["probabilities", "tied", "logits", "far from zero"])
def test_the_quick_forms_match_the_direct_one(kernel, bandwidth, shape):
    batch = biased(500, 2)
    scores = {
        "probabilities": batch.scores,
        "tied": batch.scores.round(decimals=1),
        "logits": batch.scores.logit(),
        "far from zero": batch.scores + (2 if kernel == "polynomial" else 1e7),
    }[shape]
    quick, exact = (
        cs_divergence(scores, batch.sensitive, bandwidth, kernel=kernel, method=method)
        for method in ("auto", "direct")
    )
    assert quick.item() == pytest.approx(exact.item(), rel=2e-5, abs=1e-7)
    error = slope(quick, scores) - slope(exact, scores)
    assert error.norm() <= 1e-3 * slope(exact, scores).norm() + 1e-9


def test_the_median_bandwidth_is_the_median_distance():
    batch = biased(102)
    width = np.median(pdist(batch.hidden.detach()))
    value = cs_divergence(batch.hidden, batch.sensitive, "median")
    assert value.item() == pytest.approx(by_the_paper(batch.hidden, batch.sensitive, width))


@pytest.mark.parametrize("groups", [3, 0])
def test_the_joint_form_compares_with_the_product_of_the_marginals(groups):
    batch = biased(300, groups)
    attribute = batch.sensitive.numpy()[:, None]
    on_scores = rbf_kernel(batch.scores.detach()[:, None], gamma=0.5 / 0.3**2)
    on_attribute = (
        attribute == attribute.T if groups else rbf_kernel(attribute / attribute.std(), gamma=0.5)
    )
    joint = (on_scores * on_attribute).mean()
    cross = (on_scores.mean(0) * on_attribute.mean(0)).mean()
    expected = np.log(joint * on_scores.mean() * on_attribute.mean() / cross**2)
    value = cs_divergence(batch.scores, batch.sensitive, form="joint")
    assert value.item() == pytest.approx(expected, rel=1e-5 if groups else 0.03)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_weight_counts_as_that_many_rows(kernel):
    batch, weights = biased(60), torch.arange(60) % 4
    repeated = (part.repeat_interleave(weights) for part in (batch.scores, batch.sensitive))
    torch.testing.assert_close(
        cs_divergence(batch.scores, batch.sensitive, kernel=kernel, weights=weights),
        cs_divergence(*repeated, kernel=kernel),
    )


def test_blocks_give_the_same_as_one_matrix(monkeypatch):
    batch = biased(100)
    whole = cs_divergence(batch.hidden, batch.sensitive, 1.0)
    monkeypatch.setattr(direct, "BLOCK_ROWS", 64)
    blocks = cs_divergence(batch.hidden, batch.sensitive, 1.0)
    torch.testing.assert_close(blocks, whole)
    torch.testing.assert_close(slope(blocks, batch.hidden), slope(whole, batch.hidden))


@pytest.mark.parametrize("ids", [[-1, 1], [7, 3], [5, 10**12], [False, True]])
def test_any_ids_name_groups(ids):
    batch = biased(50, 2)
    renamed = torch.tensor(ids)[batch.sensitive]
    torch.testing.assert_close(
        cs_divergence(batch.scores[:, None], renamed), cs_divergence(batch.scores, batch.sensitive)
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_groups_far_apart_stay_finite(dtype, method):
    scores = torch.tensor([0, 0.1, 500, 500.1], dtype=dtype, requires_grad=True)
    value = cs_divergence(scores, torch.tensor([0, 0, 1, 1]), method=method)
    assert value.dtype == dtype
    assert 50 < value < 1000
    assert slope(value, scores).isfinite().all()


def test_it_passes_a_gradient_check():
    batch = biased(30)
    assert torch.autograd.gradcheck(lambda x: cs_divergence(x, batch.sensitive), batch.scores)


def test_a_diverged_score_shows_in_the_value():
    assert cs_divergence(torch.tensor([0, torch.inf, 1]), torch.tensor([0, 1, 1])).isnan()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": torch.zeros(4, 1, 1)}, r"shape \(4, 1, 1\)"),
        ({"scores": torch.zeros(4).long()}, "not floats"),
        ({"scores": np.zeros(4)}, "must be a tensor"),
        ({"groups": torch.zeros(3).long()}, "there are 4 scores"),
        ({"groups": torch.zeros(4)}, r"groups.long\(\)"),
        ({"groups": torch.zeros(4, device="meta").long()}, "is on meta"),
        ({"bandwidth": 0}, "above 0"),
        ({"bandwidth": "wide"}, "above 0"),
        ({"kernel": "gausian"}, "Did you mean 'gaussian'"),
        ({"weights": -torch.ones(4)}, "at least 0"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        cs_divergence(**{"scores": torch.zeros(4), "groups": torch.arange(4)} | change)
