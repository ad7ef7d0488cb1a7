import json

import pytest

from fairtune.api import pool
from fairtune.pool.store import Store
from tests.support import fairtune, toy
from tests.support.pool import write_study

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("penalty", ["cs", "cvm"])
def test_a_study_on_a_gpu_delivers_a_model_that_predicts_without_one(tmp_path, penalty):
    study, table = write_study(tmp_path, "loans", penalty=penalty, model='family = "mlp"')
    done = fairtune("run", study, "--device", "cuda", "--workers", 2, "--json", cwd=tmp_path)
    assert done.returncode in (0, 3), done.stderr
    assert [stage["failed"] for stage in json.loads(done.stdout)["stages"].values()] == [0, 0, 0]
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    scored = fairtune("predict", "runs/loans/model", table, cwd=tmp_path, env=no_gpu)
    assert len(scored.stdout.splitlines()) == len(table.read_text().splitlines())


def test_a_trial_that_runs_out_of_memory_fails_alone(tmp_path, monkeypatch, toy_kind):
    import torch

    def allocate(job, step):
        torch.zeros(1 << 40 if step == "sweep:1" else 1, device="cuda")

    monkeypatch.setattr(toy.ToyJob, "_pass", allocate)
    with Store.open(f"sqlite:///{tmp_path}/fairtune.db") as store:
        store.submit(toy.submission())
        pool.finish(store, "toy", workers=1, device="cuda")
        job = store.job_status("toy")
    assert [stage.failed for stage in job.stages.values()] == [0, 1, 0]
    assert "out of memory" in job.last_error
