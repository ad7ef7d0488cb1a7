"""The rivals against outside references."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from fairlearn.metrics import MetricFrame, mean_prediction
from scipy.interpolate import BSpline
from scipy.stats import entropy
from scipy.stats.contingency import association
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer
from statsmodels.stats.dist_dependence_measures import distance_covariance

from fairtune.penalties import Batch, cs_divergence
from tests.penalties.samples import biased, build

BATCH = biased(300, 2)
SCORES, GROUPS, LABELS = (
    part.detach().numpy() for part in (BATCH.scores, BATCH.sensitive, BATCH.labels)
)
GRAM = rbf_kernel(SCORES[:, None], gamma=0.5 / 0.3**2)


def value(name, batch=BATCH):
    return build(name)(batch).item()


def whole(table):
    """The references take only counts."""
    return (table * 1e6).round().astype(np.int64)


def spline_counts():
    basis = BSpline.design_matrix(SCORES, np.arange(-2, 11) / 8, 2).toarray()
    return np.stack([basis[group == GROUPS].sum(0) for group in (0, 1)])


def test_the_gaps_are_fairlearns():
    frame = {"y_true": LABELS, "y_pred": SCORES, "sensitive_features": GROUPS}
    overall = MetricFrame(metrics=mean_prediction, **frame).difference()
    by_label = MetricFrame(metrics=mean_prediction, control_features=LABELS, **frame).difference()
    assert value("dp") == pytest.approx(overall)
    assert value("eo") == pytest.approx(by_label[1.0])
    assert value("eodds") == pytest.approx(by_label.sum())


def test_cs_eo_is_cs_among_the_favourable():
    kept = BATCH.labels == 1
    expected = cs_divergence(BATCH.scores[kept], BATCH.sensitive[kept])
    assert value("cs_eo") == pytest.approx(expected.item())


def test_mmd_is_the_squared_distance_between_embeddings():
    contrast = np.where(GROUPS == 1, 1 / GROUPS.sum(), -1 / (1 - GROUPS).sum())
    assert value("mmd") == pytest.approx(contrast @ GRAM @ contrast, rel=1e-5)


def test_mmd_of_the_hidden_layer_ignores_its_scale():
    stretched = replace(BATCH, hidden=100 * BATCH.hidden)
    assert value("mmd_hidden", stretched) == pytest.approx(value("mmd_hidden"))


def test_hsic_is_the_trace_of_the_centred_kernels():
    same = GROUPS[:, None] == GROUPS
    expected = (KernelCenterer().fit_transform(GRAM) * same).mean()
    assert value("hsic") == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("groups", "tolerance"), [(2, 1e-9), (0, 0.03)])
def test_distance_covariance_is_statsmodels(groups, tolerance):
    batch = biased(300, groups)
    attribute = batch.sensitive.numpy()
    attribute = attribute if groups else attribute / attribute.std()
    expected = distance_covariance(batch.scores.detach().numpy(), attribute) ** 2
    assert value("dcov", batch) == pytest.approx(expected, rel=tolerance)


def test_the_prejudice_index_of_decisions_is_their_mutual_information():
    decided = replace(BATCH, scores=BATCH.scores.round())
    expected = mutual_info_score(GROUPS, SCORES > 0.5)
    assert value("prejudice_remover", decided) == pytest.approx(expected, rel=1e-5)


def test_mutual_information_is_that_of_the_spline_histograms():
    expected = mutual_info_score(None, None, contingency=whole(spline_counts()))
    assert value("mi") == pytest.approx(expected, rel=1e-5)


def test_kl_is_that_of_the_spline_histograms():
    p, q = spline_counts() / 150 + 1e-3
    assert value("kl") == pytest.approx((entropy(p, q) + entropy(q, p)) / 2, rel=1e-5)


def test_hgr_of_two_groups_is_cramers_v():
    assert value("hgr") == pytest.approx(association(whole(spline_counts())), rel=0.02)


def test_hgr_finds_a_dependence_that_has_no_correlation():
    attribute = torch.linspace(-1, 1, 500)
    assert value("hgr", Batch(attribute**2, attribute, 0, bounded=True)) > 0.8


def test_the_adversary_learns_only_while_gradients_are_enabled():
    adversary = build("adversarial")
    with torch.inference_mode():
        assert [adversary(BATCH).item() for _ in range(3)] == pytest.approx([0, 0, 0], abs=1e-9)
    trained = [adversary(BATCH).item() for _ in range(60)][-1]
    with torch.no_grad():
        assert [adversary(BATCH).item() for _ in range(3)] == [trained] * 3
    assert trained == pytest.approx(value("mi"), rel=0.25)
