import copy
import math

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.images import write_images
from fairtune.errors import DivergedError, FairtuneError
from fairtune.models.networks.descent import Descent
from fairtune.models.networks.encoding import Inputs, TableEncoder, fit_layout
from fairtune.models.networks.resnet_layers import ResNet18, load_pretrained
from fairtune.models.networks.schedule import Schedule
from tests.support.studies import MLP, Bench


@pytest.mark.parametrize(
    ("penalty", "variant"),
    [
        ("cs", {"kernel": "laplacian"}),
        ("cs", {"kernel": "polynomial"}),
        ("cs", {"bandwidth": "median"}),
        ("cs", {"form": "joint"}),
        ("cs", {"on": "hidden", "bandwidth": "median"}),
        ("cvm", {"power": "absolute"}),
        ("cvm", {"start": "fresh", "plain_epochs": 2, "ramp_every": 2}),
        ("cs", {"optimiser": "adam", "step_every": 5, "averaging": False, "patience": 0}),
        ("cs", {"optimiser": "sgd", "numbers": "standard", "dropout": 0.1}),
    ],
    ids=str,
)
def test_each_of_the_papers_variants_lowers_the_gap(penalty, variant):
    bench = Bench(**MLP | variant)
    baseline = bench.train()
    after = bench.figures(bench.train_towards(baseline, penalty, 0.2), "train")
    assert after["dp_gap"] < 0.8 * bench.figures(baseline, "train")["dp_gap"]
    assert after["accuracy"] > 0.65


def test_the_literal_estimator_lowers_the_gap():
    bench = Bench(**MLP, ties="literal", epsilon=0.001)
    before, after = (bench.figures(bench.train("cvm", strength), "train") for strength in (0, 100))
    assert after["dp_gap"] < 0.8 * before["dp_gap"]
    assert after["accuracy"] > 0.65


def test_the_fine_tuning_schedule_is_the_papers():
    params = {"epochs": 260, "plain_epochs": 20, "ramp_every": 80}
    schedule = Schedule(params, 3.0, steps_per_epoch=10)
    strengths = [schedule.strength_at(epoch) for epoch in (0, 19, 20, 99, 100, 179, 180, 259)]
    assert strengths == pytest.approx([0, 0, 1, 1, math.sqrt(3), math.sqrt(3), 3, 3])
    assert schedule.first_full_epoch == 180


def test_the_step_schedule_is_torchs():
    schedule = Schedule({"learning_rate": 0.01, "step_every": 50, "step_factor": 0.1}, 0.0, 1)
    optimiser = torch.optim.Adam([torch.zeros(1, requires_grad=True)], lr=0.01)
    reference = torch.optim.lr_scheduler.StepLR(optimiser, 50, 0.1)
    for epoch in range(150):
        assert schedule.learning_rate_at(epoch) == pytest.approx(reference.get_last_lr()[0])
        optimiser.step()
        reference.step()


def test_early_stopping_never_keeps_an_epoch_from_before_the_full_penalty():
    bench, seen = Bench(**MLP | {"plain_epochs": 4, "patience": 1}), []
    model = bench.train("cs", 5.0, on_epoch=lambda *epoch: seen.append(epoch))
    margins = model.scorer.margins(bench.data.validation.features)
    kept = [strength for _, strength, then in seen if np.allclose(then, margins, atol=1e-4)]
    assert kept == [5.0]


def test_divergence_is_named():
    with pytest.raises(DivergedError, match="learning rate"):
        Bench(**MLP | {"learning_rate": 1e30, "optimiser": "sgd"}).train()


def test_the_ramps_of_a_column_add_up_to_a_rising_function():
    data = Bench(**MLP).data
    encoder = TableEncoder(
        fit_layout(data.train, "piecewise", 7, data.train.features.numbers.shape[1]), []
    )
    values = np.sort(data.train.features.numbers[:, 0])
    numbers = np.tile(data.train.features.numbers[:1], (len(values), 1))
    numbers[:, 0] = values
    inputs = Inputs(torch.tensor(numbers), torch.empty(len(values), 0, dtype=torch.int32), None)
    ramps = encoder(inputs)[:, : len(encoder.ramp_column)][:, encoder.ramp_column == 0]
    assert ramps.shape[1] == 7
    assert ramps[0].tolist() == pytest.approx([-0.5] * 7)
    assert ramps[-1].tolist() == pytest.approx([0.5] * 7)
    assert (ramps.sum(1).diff().numpy() > 0).tolist() == (np.diff(values) > 0).tolist()


def test_resnet_has_the_published_number_of_weights():
    published, imagenet_head, own_head = 11_689_512, 513_000, 513
    weights = sum(tensor.numel() for tensor in ResNet18(3, 64).parameters())
    assert weights == published - imagenet_head + own_head


def test_pretrained_weights_come_from_a_local_file_or_fail_clearly(tmp_path, monkeypatch):
    import safetensors.torch

    source, module = ResNet18(3, 64), ResNet18(3, 64)
    source.fc = torch.nn.Linear(512, 1000)
    monkeypatch.setenv("FAIRTUNE_RESNET18_WEIGHTS", str(tmp_path / "weights"))
    with pytest.raises(FairtuneError, match="FAIRTUNE_RESNET18_WEIGHTS"):
        load_pretrained(module)
    safetensors.torch.save_file(source.state_dict(), tmp_path / "weights")
    load_pretrained(module)
    assert torch.equal(module.layer4[1].conv2.weight, source.layer4[1].conv2.weight)
    assert module.fc.out_features == 1


def test_a_penalty_halves_the_gap_planted_in_images(tmp_path):
    frame = write_images(tmp_path, 2500, size=16)
    frame["file"] = [str(tmp_path / name) for name in frame["file"]]
    keys = {"image": "file", "image_size": 16, "width": 4, "epochs": 8, "learning_rate": 0.01}
    bench = Bench(frame, family="resnet18", **keys)
    baseline = bench.train()
    before = bench.figures(baseline)
    after = bench.figures(bench.train_towards(baseline, "cs", 0.15))
    assert after["dp_gap"] < before["dp_gap"] / 2
    assert after["accuracy"] > 0.65


def test_an_untrained_adversary_gets_a_usable_first_strength():
    bench = Bench(**MLP)
    baseline = bench.train()
    after = bench.figures(bench.train_towards(baseline, "adversarial", 0.3), "train")
    assert after["dp_gap"] < 0.8 * bench.figures(baseline, "train")["dp_gap"]
    assert after["accuracy"] > 0.7


@pytest.mark.parametrize(
    ("name", "kind"),
    [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW), ("sgd", torch.optim.SGD)],
)
def test_the_optimisers_are_those_of_torch(name, kind):
    params = {"optimiser": name, "learning_rate": 0.05, "weight_decay": 0.1, "averaging": False}
    ours, rows = torch.nn.Linear(3, 1), torch.randn(20, 3, generator=torch.manual_seed(0))
    theirs = copy.deepcopy(ours)
    descent, momentum = Descent(ours, params, 1), {"momentum": 0.9} if name == "sgd" else {}
    reference = kind(theirs.parameters(), lr=0.05, weight_decay=0.1, **momentum)
    for _ in range(10):
        descent.step((ours(rows) - 1).square().mean())
        reference.zero_grad()
        (theirs(rows) - 1).square().mean().backward()
        reference.step()
    assert ours.weight.tolist()[0] == pytest.approx(theirs.weight.tolist()[0], abs=1e-5)


def test_single_amounts_with_an_effect_of_their_own_are_learnt():
    random = np.random.default_rng(0)
    amount = random.integers(0, 40, 12_000)
    frame = pd.DataFrame({"amount": 100 * amount, "sex": random.choice(["f", "m"], len(amount))})
    frame["approved"] = np.where(np.isin(amount, [3, 11, 12, 25, 33]), "yes", "no")
    bench = Bench(frame, family="mlp", epochs=10, pieces=24)
    assert bench.figures(bench.train())["accuracy"] > 0.99
