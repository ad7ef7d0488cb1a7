"""The code that runs on a GPU: on CPU tensors, on tensors without values, and on a real one."""

from dataclasses import replace

import pytest
import torch

from fairtune.penalties import arrays, cs_divergence, cvm_dependence, kernels, soft_rank
from tests.penalties.samples import CASES, biased, build, evaluate, slope

every_case = pytest.mark.parametrize(("variant", "groups"), CASES)
#: Only a soft rank that is not linear has to wait for the device.
without_waiting = pytest.mark.parametrize(
    ("variant", "groups"), [case for case in CASES if case[0] != "cvm-sharp"]
)


def awkward(groups, device="cpu", dtype=torch.float64):
    """A batch with ties, weights and rows that take no part."""
    batch = biased(256, groups, dtype, device)
    rows = torch.arange(256, device=device)
    return replace(
        batch,
        scores=batch.scores.detach().round(decimals=2).requires_grad_(),
        sensitive=torch.where(rows % 7 == 0, -1 if groups else torch.nan, batch.sensitive),
        weights=(rows % 3 + 0.5).to(dtype),
    )


def assert_alike(actual, expected):
    assert actual[0].item() == pytest.approx(expected[0].item(), rel=1e-4)
    assert (actual[1].cpu() - expected[1]).norm() <= 1e-3 * expected[1].norm()


@every_case
@pytest.mark.parametrize("make", [awkward, lambda groups: biased(256, groups)])
def test_tensors_give_what_numpy_gives(variant, groups, make, monkeypatch):
    expected = evaluate(build(variant), make(groups))
    monkeypatch.setattr(arrays, "RESIDENT", {"cpu"})
    assert_alike(evaluate(build(variant), make(groups)), expected)


@pytest.mark.parametrize("variant", ["cs", "cs-laplacian", "cs-median", "dcov"])
def test_a_large_batch_goes_through_the_host_instead_of_all_pairs(variant, monkeypatch):
    batch = replace(awkward(3), bounded=False)
    expected = evaluate(build(variant), batch)
    monkeypatch.setattr(arrays, "RESIDENT", {"cpu"})
    monkeypatch.setattr(kernels, "BLOCK_ROWS", 100)
    monkeypatch.delattr(kernels, "direct_sums")
    assert_alike(evaluate(build(variant), batch), expected)


@without_waiting
def test_no_value_is_read_by_the_host(variant, groups):
    """A tensor on the meta device has no values, so reading one raises."""
    value, gradient = evaluate(build(variant), awkward(groups, "meta", torch.float32))
    assert (value.shape, gradient.shape) == ((), (256, 4))


@pytest.mark.gpu
@every_case
@pytest.mark.parametrize("bounded", [True, False])
def test_a_gpu_gives_what_the_cpu_gives(variant, groups, bounded):
    if (variant, groups) == ("cvm-literal", 3):
        pytest.skip("each device draws its own order of ties")
    on_gpu, on_cpu = (
        evaluate(build(variant), replace(awkward(groups, device), bounded=bounded))
        for device in ("cuda", "cpu")
    )
    assert on_gpu[0].is_cuda
    assert_alike(on_gpu, on_cpu)


@pytest.mark.gpu
@without_waiting
def test_a_step_on_a_gpu_never_waits(variant, groups):
    penalty, batch = build(variant), awkward(groups, "cuda", torch.float32)
    evaluate(penalty, batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        _, gradient = evaluate(penalty, batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert gradient.isfinite().all()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize(
    "function",
    [
        cs_divergence,
        lambda scores, groups: cvm_dependence(scores, groups, 1e-4),
        lambda scores, groups: soft_rank(scores, 1e-4) @ groups.double(),
    ],
)
def test_the_functions_take_tensors_on_a_device(device, rows, function, monkeypatch):
    def run(batch):
        value = function(batch.scores, batch.sensitive)
        return value, slope(value, batch.scores)

    expected = run(biased(rows))
    monkeypatch.setattr(arrays, "RESIDENT", {device})
    assert_alike(run(biased(rows, device=device)), expected)
