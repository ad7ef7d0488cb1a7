"""Time, accuracy and memory of the penalties, forward and backward, on one CPU thread.

Run as ``python -m benchmarks.penalties``; ``--rivals`` adds every other penalty.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from fairtune.penalties import Batch, Options, cs_divergence, registry

#: Rows, groups (0 is a continuous attribute) and precision: a network's batch, then whole tables.
SIZES = [
    (1024, 2, torch.float32),
    (30_000, 2, torch.float64),
    (30_000, 0, torch.float64),
    (500_000, 30, torch.float64),
]


def sample(rows: int, groups: int, dtype: torch.dtype) -> Batch:
    """Return probabilities that rise with the attribute."""
    generator = torch.Generator().manual_seed(0)
    attribute = torch.rand(rows, generator=generator, dtype=dtype)
    logits = 2 * torch.randn(rows, generator=generator, dtype=dtype) + 2 * attribute - 2
    return Batch(
        scores=logits.sigmoid().requires_grad_(),
        sensitive=(attribute * groups).long() if groups else attribute,
        groups=groups,
        bounded=True,
        labels=torch.bernoulli(logits.sigmoid(), generator=generator),
    )


def milliseconds(value: Callable[[], Tensor], scores: Tensor) -> float:
    """Return the CPU time of a forward and backward pass: the best of five runs of 50 ms."""
    torch.autograd.grad(value(), scores)
    runs = []
    for _ in range(5):
        calls, start = 0, time.process_time()
        while (spent := time.process_time() - start) < 0.05:
            torch.autograd.grad(value(), scores)
            calls += 1
        runs.append(1000 * spent / calls)
    return min(runs)


def time_penalty(name: str, batch: Batch) -> None:
    """Print one penalty's time, without and with weights, and NumPy's peak memory."""
    kind = registry.find(name)
    traits = kind.traits(Options())
    if traits.needs_hidden or not (batch.groups or traits.takes_continuous):
        return
    penalty = kind.build(Options())
    weighted = replace(batch, weights=batch.labels + 0.5)
    plain_time = milliseconds(lambda: penalty(batch), batch.scores)
    weighted_time = milliseconds(lambda: penalty(weighted), batch.scores)
    tracemalloc.start()
    penalty(weighted).backward()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(
        f"{name:18}{len(batch.scores):8,}{batch.groups or 'continuous':>12}"
        f"{plain_time:9.2f}{weighted_time:14.2f}{peak:10.1f}"
    )


def against_direct(bandwidth: float) -> None:
    """Print the speed of CS on 4,096 scores, and its errors against the direct form in float64."""
    batch = sample(4096, 2, torch.float32)
    scores, groups = batch.scores, batch.sensitive
    quick_time = milliseconds(lambda: cs_divergence(scores, groups, bandwidth), scores)
    direct_time = milliseconds(
        lambda: cs_divergence(scores, groups, bandwidth, method="direct"), scores
    )
    precise = scores.double()
    quick = cs_divergence(precise, groups, bandwidth)
    exact = cs_divergence(precise, groups, bandwidth, method="direct")
    quick_slope, exact_slope = (torch.autograd.grad(value, precise)[0] for value in (quick, exact))
    print(
        f"{bandwidth:9}{quick_time:9.2f}{direct_time:11.0f}{direct_time / quick_time:8.0f}"
        f"{abs(quick / exact - 1).item():13.0e}"
        f"{((quick_slope - exact_slope).norm() / exact_slope.norm()).item():16.0e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rivals", action="store_true", help="time every penalty on the scores")
    names = registry.names() if parser.parse_args().rivals else ["cs", "cvm"]
    torch.set_num_threads(1)
    with threadpool_limits(1):
        print("penalty               rows      groups       ms  weighted, ms  NumPy MB")
        for size in SIZES:
            batch = sample(*size)
            for name in names:
                time_penalty(name, batch)
        print("\nbandwidth  grid ms  direct ms   ratio  value error  gradient error")
        for bandwidth in (0.3, 0.05):
            against_direct(bandwidth)


if __name__ == "__main__":
    main()
