"""The time of one epoch of a 64-32-16 MLP on Adult at batch 1,024, with and without a penalty."""

import argparse
import statistics
import time

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.tables import dataset_of, spec_of
from fairtune.models import registry
from fairtune.models.networks.training import Run
from fairtune.models.problem import Problem
from fairtune.models.protocol import TrainConfig
from fairtune.models.space import defaults
from fairtune.penalties import cs_divergence
from fairtune.training import search_space


def usual_loop(trainer, params):
    """Return an epoch as it is usually written: a DataLoader, and the direct form of CS."""
    network = trainer.network(TrainConfig(params, 0))
    with torch.no_grad():
        encoded = network.encoder(trainer.inputs).contiguous()
    columns = (encoded, trainer.loss_inputs.labels, trainer.loss_inputs.sensitive[0])
    loader = DataLoader(TensorDataset(*(c.cpu() for c in columns)), 1024, shuffle=True)
    optimiser = torch.optim.AdamW(network.body.parameters(), params["learning_rate"])

    def epoch():
        for batch in loader:
            inputs, labels, groups = (column.to(trainer.device) for column in batch)
            margins = network.body(inputs)[:, 0]
            loss = functional.binary_cross_entropy_with_logits(margins, labels)
            loss = loss + cs_divergence(margins.sigmoid(), groups, method="direct")
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return epoch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    torch.set_num_threads(1)
    spec = spec_of("adult", family="mlp", hidden=[64, 32, 16], batch_size=1024)
    data = dataset_of(spec)
    problem = Problem.of(spec, data.schema, data.train, data.validation)
    trainer = registry.find("mlp").trainer(problem, options.device)
    params = defaults(search_space.space_of(spec, "mlp", len(data.train)))

    def ours(penalty, strength):
        proposal = search_space.proposal_of(spec, "mlp", penalty, params, len(data.train))
        run = Run(
            trainer,
            TrainConfig(params, 0, search_space.penalty_config(spec, proposal.at(strength), 0)),
        )
        return lambda: run.epoch(params["epochs"] - 1)

    epochs = {"no penalty": ours("cs", 0), "CS": ours("cs", 1), "CvM": ours("cvm", 100)}
    epochs["DataLoader, direct CS"] = usual_loop(trainer, params)
    on_cpu = options.device == "cpu"
    clock = time.process_time if on_cpu else time.perf_counter
    seconds = {name: [] for name in epochs}
    for _ in range(options.repeats):
        for name, epoch in epochs.items():  # in turn, so that drift affects all alike
            started = clock()
            epoch()
            if not on_cpu:
                torch.cuda.synchronize()
            seconds[name].append(clock() - started)
    typical = {name: statistics.median(times) for name, times in seconds.items()}
    for name, value in typical.items():
        print(f"{name:22} {value * 1000:7.1f} ms  {value / typical['no penalty']:5.2f} ×")
    print(
        f"CS is {typical['DataLoader, direct CS'] / typical['CS']:.1f} times as fast as that loop"
    )


if __name__ == "__main__":
    main()
