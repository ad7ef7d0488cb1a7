"""Penalties by name. Finding one and reading its traits does not import torch."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add
from pkgutil import resolve_name

from fairtune import plugins
from fairtune.errors import InputError, suggest
from fairtune.penalties.protocol import Batch, Options, Penalty, PenaltyKind, Traits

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
        return lambda batch: reduce(add, (weight * part(batch) for weight, part in parts))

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


def _within_labels(title: str, kind: PenaltyKind, *labels: int) -> PenaltyKind:
    """Return the sum, over the labels, of a stateless penalty among the rows that have it."""

    def among(label: int, batch: Batch) -> Batch:
        if batch.labels is None:
            raise InputError("This penalty needs the true labels. Set `labels` in the batch.")
        absent = -1 if batch.groups else math.nan
        return replace(batch, sensitive=batch.sensitive.where(batch.labels == label, absent))

    def build(options: Options) -> Penalty:
        penalty = kind.build(options)
        return lambda batch: reduce(add, (penalty(among(label, batch)) for label in labels))

    return PenaltyKind(title, build, lambda o: replace(kind.traits(o), needs_labels=True))


def _kind(title: str, builder: str, traits: Callable[[Options], Traits]) -> PenaltyKind:
    """Return an entry whose builder, ``module:name`` in this package, is imported on use."""
    return PenaltyKind(title, lambda o: resolve_name(f"{__package__}.{builder}")(o), traits)


def _fixed(title: str, penalty: str, traits: Traits) -> PenaltyKind:
    """Return such an entry for a plain function of the batch, which takes no options."""
    return PenaltyKind(title, lambda _: resolve_name(f"{__package__}.{penalty}"), lambda _: traits)


def _kernel(options: Options) -> Traits:
    hidden = options.on == "hidden"
    return Traits(
        smoothing=None if options.bandwidth == "median" else "bandwidth",
        needs_hidden=hidden,
        needs_batches=hidden,
    )


def _cs(options: Options) -> Traits:
    return replace(_kernel(options), takes_continuous=options.form == "joint")


def _cvm(options: Options) -> Traits:
    order = 4 if options.power == "squared" else 2
    return Traits(order=order, smoothing="epsilon", takes_continuous=True)


def _hsic(options: Options) -> Traits:
    return replace(_kernel(options), takes_continuous=True)


def _adversarial(options: Options) -> Traits:
    return Traits(needs_hidden=options.on == "hidden", takes_continuous=True, nears="mi")


_CS = _kind("Cauchy–Schwarz", "cs:build", _cs)
_GAP = _fixed("Demographic-parity gap", "means:mean_gap", Traits(order=1))
_HIDDEN = Traits(needs_hidden=True, needs_batches=True)
_CONTINUOUS = Traits(takes_continuous=True)

_BUILT_IN = {
    "cs": _CS,
    "cvm": _kind("Cramér–von Mises", "cvm:build", _cvm),
    "cs_eo": _within_labels("Cauchy–Schwarz among the favourable", _CS, 1),
    "dp": _GAP,
    "eo": _within_labels("Equal-opportunity gap", _GAP, 1),
    "eodds": _within_labels("Equalised-odds gap", _GAP, 0, 1),
    "mmd": _kind("MMD", "discrepancies:mmd", _kernel),
    "mmd_hidden": _kind("MMD on the hidden layer", "discrepancies:mmd_hidden", lambda _: _HIDDEN),
    "hsic": _kind("HSIC", "discrepancies:hsic", _hsic),
    "prejudice_remover": _fixed(
        "Prejudice remover", "means:prejudice_index", Traits(needs_probabilities=True)
    ),
    "mi": _fixed("Mutual information", "histograms:mutual_information", _CONTINUOUS),
    "kl": _fixed("Kullback–Leibler", "histograms:kl_divergence", Traits()),
    "hgr": _fixed(
        "HGR maximal correlation", "histograms:maximal_correlation", replace(_CONTINUOUS, order=1)
    ),
    "dcov": _kind("Distance covariance", "discrepancies:dcov", lambda _: _CONTINUOUS),
    "adversarial": _kind("Adversarial debiasing", "adversarial:Adversary", _adversarial),
}
