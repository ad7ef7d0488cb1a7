"""Penalties by name. Finding one and reading its traits does not import torch."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from fairtune import plugins
from fairtune.errors import InputError, suggest
from fairtune.penalties.protocol import Batch, Options, Penalty, PenaltyKind, Traits

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["find", "names", "requirements"]

#: A plus sign that is not the sign of an exponent, as in 1e+3.
_PLUS = re.compile(r"(?<![\d.][eE])\+")


def names() -> list[str]:
    """Return the built-in penalties, then those that installed packages offer."""
    return [*_BUILT_IN, *sorted(plugins.offered("penalties").keys() - _BUILT_IN.keys())]


def find(name: str) -> PenaltyKind:
    """Return the penalty of that name, which may be a weighted sum such as ``cs+0.5*kl``."""
    terms = [(weight, _single(part)) for weight, part in _terms(name)]
    if len(terms) == 1 and terms[0][0] == 1:
        return terms[0][1]
    return _weighted_sum(terms)


def requirements(name: str) -> tuple[str, ...]:
    """Return the plug-ins that a worker needs for that name, whether or not they are installed."""
    outside = {part for _, part in _terms(name)} - _BUILT_IN.keys()
    return tuple(plugins.requirement("penalties", part) for part in sorted(outside))


def _terms(name: str) -> list[tuple[float, str]]:
    terms = []
    for term in _PLUS.split(name):
        factor, times, part = term.rpartition("*")
        try:
            weight = float(factor) if times else 1.0
        except ValueError:
            weight = math.nan
        if not part.strip() or not 0 < weight < math.inf:
            raise InputError(
                f"The penalty {name!r} can't be read. Write a name, or a sum of names with "
                "weights above 0, such as 'cs+0.5*kl'."
            )
        terms.append((weight, part.strip()))
    return terms


def _single(name: str) -> PenaltyKind:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name in plugins.offered("penalties"):
        return plugins.load("penalties", name, PenaltyKind)
    raise InputError(f"There is no penalty {name!r}. {suggest(name, names(), most=30)}")


def _weighted_sum(terms: list[tuple[float, PenaltyKind]]) -> PenaltyKind:
    def build(options: Options) -> Penalty:
        parts = [(weight, kind.build(options)) for weight, kind in terms]

        def penalty(batch: Batch) -> Tensor:
            first, *others = (weight * part(batch) for weight, part in parts)
            return sum(others, first)

        return penalty

    def traits(options: Options) -> Traits:
        parts = [kind.traits(options) for _, kind in terms]
        return Traits(
            order=min(part.order for part in parts),
            smoothing=next((part.smoothing for part in parts if part.smoothing), None),
            needs_hidden=any(part.needs_hidden for part in parts),
            needs_labels=any(part.needs_labels for part in parts),
            needs_probabilities=any(part.needs_probabilities for part in parts),
            needs_batches=any(part.needs_batches for part in parts),
            takes_continuous=all(part.takes_continuous for part in parts),
        )

    titles = (kind.title if weight == 1 else f"{weight:g} × {kind.title}" for weight, kind in terms)
    return PenaltyKind(" + ".join(titles), build, traits)


def _kind(title: str, home: str, traits: Traits | Callable[[Options], Traits]) -> PenaltyKind:
    """Return an entry whose builder, ``module.function`` in this package, is imported on use."""
    module, function = home.split(".")

    def build(options: Options) -> Penalty:
        penalty: Penalty = getattr(import_module(f"{__package__}.{module}"), function)(options)
        return penalty

    return PenaltyKind(title, build, traits if callable(traits) else lambda options: traits)


def _kernel(options: Options) -> Traits:
    hidden = options.on == "hidden"
    return Traits(
        smoothing=None if options.bandwidth == "median" else "bandwidth",
        needs_hidden=hidden,
        needs_batches=hidden,
    )


def _cs(options: Options) -> Traits:
    return replace(_kernel(options), takes_continuous=options.form == "joint")


def _cs_eo(options: Options) -> Traits:
    return replace(_cs(options), needs_labels=True)


def _cvm(options: Options) -> Traits:
    order = 4 if options.power == "squared" else 2
    return Traits(order=order, smoothing="epsilon", takes_continuous=True)


def _hsic(options: Options) -> Traits:
    return replace(_kernel(options), takes_continuous=True)


def _adversarial(options: Options) -> Traits:
    return Traits(needs_hidden=options.on == "hidden", takes_continuous=True, nears="mi")


_LABEL_GAP = Traits(order=1, needs_labels=True)
_HIDDEN = Traits(needs_hidden=True, needs_batches=True)

_BUILT_IN = {
    "cs": _kind("Cauchy–Schwarz", "cs.build", _cs),
    "cvm": _kind("Cramér–von Mises", "cvm.build", _cvm),
    "cs_eo": _kind("Cauchy–Schwarz among the favourable", "cs.build_eo", _cs_eo),
    "dp": _kind("Demographic-parity gap", "gaps.build_dp", Traits(order=1)),
    "eo": _kind("Equal-opportunity gap", "gaps.build_eo", _LABEL_GAP),
    "eodds": _kind("Equalised-odds gap", "gaps.build_eodds", _LABEL_GAP),
    "mmd": _kind("MMD", "mmd.build", _kernel),
    "mmd_hidden": _kind("MMD on the hidden layer", "mmd.build_hidden", _HIDDEN),
    "hsic": _kind("HSIC", "hsic.build", _hsic),
    "prejudice_remover": _kind(
        "Prejudice remover", "prejudice.build", Traits(needs_probabilities=True)
    ),
    "mi": _kind("Mutual information", "mi.build", Traits(takes_continuous=True)),
    "kl": _kind("Kullback–Leibler", "kl.build", Traits()),
    "hgr": _kind("HGR maximal correlation", "hgr.build", Traits(order=1, takes_continuous=True)),
    "dcov": _kind("Distance covariance", "dcov.build", Traits(takes_continuous=True)),
    "adversarial": _kind("Adversarial debiasing", "adversarial.build", _adversarial),
}
