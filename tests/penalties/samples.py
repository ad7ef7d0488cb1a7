"""Batches with a planted bias, and the variants that every contract is checked on."""

import torch

from fairtune.penalties import Batch, Options, registry

VARIANTS = {name: (name, Options()) for name in registry.names()} | {
    "cs-laplacian": ("cs", Options(kernel="laplacian")),
    "cs-polynomial": ("cs", Options(kernel="polynomial")),
    "cs-median": ("cs", Options(bandwidth="median")),
    "cs-narrow": ("cs", Options(bandwidth=0.04)),
    "cs-hidden": ("cs", Options(on="hidden", bandwidth="median")),
    "cs-hidden-laplacian": ("cs", Options(on="hidden", kernel="laplacian", bandwidth=2.0)),
    "cs-joint": ("cs", Options(form="joint")),
    "cvm-absolute": ("cvm", Options(power="absolute")),
    "cvm-literal": ("cvm", Options(ties="literal")),
    "cvm-sharp": ("cvm", Options(epsilon=1e-3)),
    "adversarial-hidden": ("adversarial", Options(on="hidden")),
    "sum": ("cs+0.5*kl", Options()),
}


def traits(variant):
    name, options = VARIANTS[variant]
    return registry.find(name).traits(options)


#: Each variant with groups, and again with a continuous attribute if it claims to take one.
CASES = [(variant, 3) for variant in VARIANTS] + [
    (variant, 0) for variant in VARIANTS if traits(variant).takes_continuous
]


def build(variant):
    name, options = VARIANTS[variant]
    return registry.find(name).build(options)


def biased(rows, groups=3, dtype=torch.float64, device="cpu"):
    """Return a batch whose scores and hidden layer rise with the attribute."""
    generator = torch.Generator().manual_seed(rows)
    noise = torch.randn(rows, 6, generator=generator, dtype=torch.float64)
    if groups:
        sensitive = torch.randperm(rows, generator=generator) % groups
        shift = 2 * sensitive / groups - 0.7
    else:
        sensitive = shift = noise[:, 5]
    return Batch(
        scores=(noise[:, 0] + shift).sigmoid().to(device, dtype).requires_grad_(),
        sensitive=sensitive.to(device),
        groups=groups,
        bounded=True,
        labels=(noise[:, 1] > 0).to(device, dtype),
        hidden=(noise[:, 2:5] + shift[:, None]).to(device, dtype).requires_grad_(),
    )


def evaluate(penalty, batch):
    """Return the value, and the (n, 4) gradient with respect to the score and the hidden layer."""
    value = penalty(batch)
    slopes = torch.autograd.grad(value, [batch.scores, batch.hidden], materialize_grads=True)
    return value.detach(), torch.column_stack(slopes)


def slope(value, inputs):
    return torch.autograd.grad(value, inputs, retain_graph=True)[0]
