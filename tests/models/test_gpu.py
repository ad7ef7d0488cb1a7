import numpy as np
import pytest
import torch

from fairtune.models import registry
from fairtune.models.networks.training import Run
from fairtune.models.protocol import TrainConfig
from fairtune.models.saved import SavedModel
from fairtune.training import search_space
from tests.support.studies import MLP, Bench, run_study, table

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("penalty", ["cs", "cvm"])
def test_a_whole_study_on_the_gpu_gives_a_model_for_the_cpu(penalty):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    result = run_study(device="cuda", model=MLP, penalty=penalty)
    assert torch.cuda.max_memory_allocated() > before
    assert result.verdict == "confirmed"
    assert result["selected"]["holdout"]["accuracy"] > 0.7
    assert all(trial["state"] == "COMPLETE" for trial in result["trials"])


def test_a_model_scores_alike_on_both_devices():
    bench = Bench(device="cuda:0", **MLP)
    model, rows = bench.train("cs", 1.0), bench.data.holdout.features
    loaded = SavedModel.from_files(model.files())
    assert next(model.scorer.network.parameters()).is_cuda
    assert not next(loaded.scorer.network.parameters()).is_cuda
    assert np.abs(model.scores(rows) - loaded.scores(rows)).max() < 1e-6


@pytest.mark.parametrize("penalty", ["cs", "cvm"])
@pytest.mark.parametrize(
    "keys",
    [{}, {"metric": "eodds_gap"}, {"selection_rate": 0.2}, {"aside": True}, {"weight": "w"}],
    ids=str,
)
def test_no_step_waits_for_the_host(penalty, keys):
    frame = table().assign(w=2.0, many=[f"level {row % 100}" for row in range(8000)])
    bench = Bench(frame, **MLP | keys)
    proposal = bench.proposal(penalty, 1.0)
    trainer = registry.find("mlp").trainer(bench.problem, "cuda:0")
    run = Run(
        trainer,
        TrainConfig(proposal.params, 0, search_space.penalty_config(bench.spec, proposal, 0)),
    )
    run.epoch(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        run.epoch(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_a_trial_that_runs_out_of_memory_fails_alone():
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**29 / total)
    try:
        model = MLP | {"hidden": {"choices": [[16], [16_384, 16_384]]}}
        result = run_study(device="cuda", model=model, baseline_trials=6, penalty="cs")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    errors = [trial["error"] for trial in result["trials"] if trial["state"] == "PRUNED"]
    assert errors
    assert all("out of memory" in error for error in errors)
    assert result.verdict == "confirmed"
