"""The code that trains on a GPU, on torch's ``meta`` device and on GPUs that are pretended."""

import numpy as np
import pytest
import torch
from PIL import Image

from fairtune import TorchModel, api, submit
from fairtune.api import pool
from fairtune.api.families import plain_keys
from fairtune.api.studies import Study, storage_or_scratch
from fairtune.data.features import pretrained
from fairtune.models import registry
from fairtune.models.networks.training import Run
from fairtune.models.protocol import TrainConfig
from fairtune.models.saved import SavedModel
from fairtune.models.transformer import adapters
from fairtune.training import search_space
from tests.support import own_models
from tests.support.pretend_gpu import pretend_gpus
from tests.support.studies import LENDING, MLP, Bench, table

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning",
    "ignore:__array_wrap__",  # in a backward pass, the pretended tensors are seen on the CPU
)

LEAST = {"baseline_trials": 1, "sweep_trials": 1, "constrained_trials": 1}
BRIEF = {"epochs": 1, "correction_rounds": 2}


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("images"), 600
    for shade in range(2):
        Image.new("RGB", (8, 8), (200 * shade, 90, 0)).save(folder / f"{shade}.png")
    people = table(rows).assign(w=np.arange(rows) % 3 + 1.0)
    shades = (people["approved"] == "yes") ^ (np.arange(rows) % 4 == 0)
    return people.assign(
        many=[f"level {row % 50}" for row in range(rows)],
        file=[str(folder / f"{shade:d}.png") for shade in shades],
        notes=[f"a {'steady' if shade else 'late'} payer" for shade in shades],
    )


IMAGES = {"family": "resnet18", "image": "file", "image_size": 8, "width": 2}
TABLE = {"drop": ["file", "notes"]}


def test_the_pretended_gpus_refuse_what_real_ones_do():
    with pretend_gpus():
        layer, rows = torch.nn.Linear(2, 1).to("cuda:1"), torch.ones(3, 2, device="cuda:1")
        assert layer(rows[torch.arange(2)] * torch.tensor(2)).device == torch.device("cuda:1")
        for elsewhere in (rows.cpu(), rows.cuda()):
            with pytest.raises(RuntimeError, match="got tensors on"):
                layer(elsewhere)
        with pytest.raises(RuntimeError, match="got tensors on"):
            torch.ones(3)[rows.long()]
        with pytest.raises(TypeError, match="NumPy"):
            np.asarray(rows + 1)


@pytest.mark.parametrize(
    "keys",
    [
        MLP | TABLE | {"penalty": "cs", "metric": "eodds_gap", "aside": True},
        MLP | TABLE | {"penalty": "cvm", "selection_rate": 0.2, "weight": "w"},
        IMAGES | {"penalty": "cs"},
    ],
    ids=["cs", "cvm", "images"],
)
def test_an_epoch_reads_no_value_and_leaves_no_tensor_on_the_cpu(frame, keys):
    bench = Bench(frame, **keys)
    proposal = bench.proposal(keys["penalty"], 1.0)
    trainer = registry.find(keys["family"]).trainer(bench.problem, "meta")
    penalty = search_space.penalty_config(bench.spec, proposal, 0)
    Run(trainer, TrainConfig(proposal.params, 0, penalty)).epoch(0)
    assert trainer.inputs.numbers.is_meta


def fit_on_gpu(module, trial, frame, y, penalty):
    inputs, labels = own_models.tensor(frame).cuda(), torch.tensor(y, device="cuda").float()
    module.moments[:] = torch.stack([inputs.nan_to_num().mean(0), inputs.nan_to_num().std(0)])
    for rows in torch.randperm(len(frame), device="cuda").split(100):
        own = module(inputs[rows])
        loss = torch.nn.functional.binary_cross_entropy_with_logits(own, labels[rows])
        module.zero_grad()
        (loss + penalty(own, rows)).backward()
        for weight in module.parameters():
            weight.data -= weight.grad


LOOP = TorchModel(
    lambda trial: own_models.Line().cuda(),
    fit_on_gpu,
    lambda module, frame: module(own_models.tensor(frame).cuda()),
)
TRANSFORMER = {"family": "transformer", "text": "notes", "layers": 1, "drop": ["file"]}


@pytest.mark.parametrize(
    "model",
    [MLP | TABLE | BRIEF, {"family": LOOP} | TABLE, TRANSFORMER | BRIEF],
    ids=["mlp", "TorchModel", "transformer"],
)
def test_a_worker_does_a_whole_study_on_its_own_gpu(frame, model, request):
    for cached in (pretrained._load, adapters._cut):
        request.addfinalizer(cached.cache_clear)
    with pretend_gpus() as gpus, storage_or_scratch(None) as storage:
        Study.from_frame(frame, **LENDING | LEAST | model).submit(storage)
        gpus.work.clear()
        pool.worker(storage, device="cuda:1", exit_when_idle=True)
        result = api.report("study", storage=storage)
    assert [(one["state"], one["error"]) for one in result["trials"]] == [("COMPLETE", None)] * 3
    assert {device for device in gpus.work if "cuda" in device} == {"cuda:1"}


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_text_is_encoded_on_the_device_that_was_asked_for(frame, device, request):
    request.addfinalizer(pretrained._load.cache_clear)
    keys = LENDING | {"family": "scorecard", "text": "notes", "drop": ["file"]}
    with pretend_gpus() as gpus, storage_or_scratch(None) as storage:
        submit(frame, storage=storage, device=device, **keys)
    assert {one for one in gpus.work if "cuda" in one} == {device} - {"cpu"}


@pytest.mark.parametrize(
    ("model", "penalty"),
    [
        (MLP | TABLE | {"on": "hidden"}, "cs"),
        (MLP | TABLE | {"aside": True, "weight": "w", "selection_rate": 0.3}, "cvm"),
        (MLP | TABLE, "adversarial"),
        (IMAGES, "cs"),
        ({"family": own_models.embedded} | TABLE, "cs"),
    ],
    ids=["hidden", "cvm", "adversary", "resnet", "TorchFamily"],
)
def test_a_network_that_was_penalised_on_a_gpu_scores_alike_on_the_cpu(frame, model, penalty):
    once = {"epochs": 1, "penalty": penalty}
    with pretend_gpus() as gpus:
        bench = Bench(frame[:150], device="cuda:0", **plain_keys(model | once))
        trained, rows = bench.train(penalty, 1.0), bench.data.holdout.features
        scores, files = trained.scores(rows), trained.files()
    assert gpus.work["cuda:0"]
    assert SavedModel.from_files(files).scores(rows) == pytest.approx(scores, abs=1e-6)
