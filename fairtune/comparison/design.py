"""What a comparison trains: its methods, their variants, the splits and λ."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from fairtune.errors import InputError, suggest
from fairtune.files import plain
from fairtune.models import registry as families
from fairtune.models.space import defaults
from fairtune.penalties import registry as penalties
from fairtune.results.comparison import spelt
from fairtune.spec import StudySpec, with_keys
from fairtune.spec.keys import HOMES
from fairtune.training import search_space
from fairtune.training.trials import Proposal
from fairtune.types import Json, Params

NONE, POST = "none", "post_eodds"
_TITLES = {NONE: "No penalty", POST: "Equalised-odds post-processing"}
#: The keys that change a penalty and leave the unpenalised model as it is.
_OPTIONS = ("kernel", "bandwidth", "on", "form", "epsilon", "power", "ties", "soft_rank")
SPLITS, STEPS = 3, 8
_MOST_SPLITS, _MOST_STEPS, _MOST_MODELS = 100, 40, 10_000
#: Networks train in float32.
_STRONGEST = 1e38
#: Hyperparameters have the same names at every size of table.
_ANY_ROWS = 1000


@dataclass(frozen=True)
class Method:
    """A penalty under one choice of the varied keys: a row of the table, and a curve."""

    penalty: str
    variant: Params

    @property
    def label(self) -> str:
        varied = (f"{key}={spelt(value)}" for key, value in self.variant.items())
        return ", ".join([self.penalty, *varied])

    @property
    def title(self) -> str:
        return _TITLES.get(self.penalty) or penalties.find(self.penalty).title

    @property
    def penalised(self) -> bool:
        return self.penalty not in _TITLES

    @property
    def baseline(self) -> Method:
        """The unpenalised model with the same family and hyperparameters."""
        return Method(NONE, {k: v for k, v in self.variant.items() if k not in _OPTIONS})

    def spec(self, study: StudySpec) -> StudySpec:
        """Return the study with this variant's keys, and with one family."""
        spec = with_keys(study, self.variant)
        if spec.model.family != "auto":
            return spec
        table = "trees" if spec.model.is_monotone else "mlp"
        return with_keys(spec, {"family": "resnet18" if spec.data.image else table})

    def proposal(self, study: StudySpec, rows: int) -> Proposal:
        """Return what ``TrialTrainer.train`` needs, but for λ. Nothing is searched."""
        spec = self.spec(study)
        family = spec.model.family
        params = defaults(search_space.space_of(spec, family, rows))
        if not self.penalised:
            return Proposal(family=family, params=params)
        return search_space.proposal_of(spec, family, self.penalty, params, rows)


@dataclass(frozen=True)
class Design:
    """The unpenalised methods come first."""

    methods: tuple[Method, ...]
    splits: int
    #: The λ of every method, or ``None`` if each is to find ``steps`` of its own.
    lambdas: tuple[float, ...] | None
    steps: int
    vary: dict[str, list[Any]]
    tsne: bool
    landscape: bool

    @classmethod
    def from_json(cls, stored: Json) -> Design:
        methods = tuple(Method(**method) for method in stored["methods"])
        lambdas = stored["lambdas"] and tuple(stored["lambdas"])
        return cls(**{**stored, "methods": methods, "lambdas": lambdas})

    @property
    def baselines(self) -> list[Method]:
        return [method for method in self.methods if method.penalty == NONE]

    @property
    def penalised(self) -> list[Method]:
        return [method for method in self.methods if method.penalised]

    @property
    def searching(self) -> list[Method]:
        """The methods that look for a range of λ."""
        return [] if self.lambdas else [m for m in self.penalised if self.searcher_for(m) == m]

    @property
    def models(self) -> int:
        return self.splits * (len(self.baselines) + self.steps * len(self.penalised))

    def named(self, label: str) -> Method:
        return next(method for method in self.methods if method.label == label)

    def searcher_for(self, method: Method) -> Method:
        """Return the method whose λ this one takes.

        Those that differ only in hyperparameters share theirs, so that they form a grid.
        """

        def scale(one: Method) -> list[Any]:
            return [one.penalty, *(one.variant.get(key) for key in ("family", *_OPTIONS))]

        return next(other for other in self.methods if scale(other) == scale(method))


def design_of(
    spec: StudySpec,
    names: Sequence[str] | None,
    *,
    splits: int = SPLITS,
    lambdas: Sequence[float] | None = None,
    steps: int = STEPS,
    vary: Mapping[str, Sequence[Any]] | None = None,
    tsne: bool = False,
    landscape: bool = False,
) -> tuple[Design, list[str]]:
    """Return the design, and a note on each thing that it has to leave out."""
    if spec.fairness.strata_columns or spec.model.select_within:
        raise InputError(
            "The methods of a comparison know no strata. Remove fairness.within and "
            "model.select_within, or use `fairtune run`."
        )
    varied = _varied(vary or {})
    if "lambda" in varied:
        if lambdas is not None:
            raise InputError("λ is given both by --lambdas and by --vary. Remove one.")
        lambdas = varied.pop("lambda")
    strengths = None if lambdas is None else _strengths(lambdas)
    _check_count("splits", splits, _MOST_SPLITS)
    _check_count("steps", steps, _MOST_STEPS)
    steps = len(strengths) if strengths else int(steps)
    _check_size(math.prod(map(len, varied.values())) * splits * steps)
    variants = [dict(zip(varied, one, strict=True)) for one in itertools.product(*varied.values())]
    _check_variants(spec, variants)
    methods, notes = _methods(spec, names, variants)
    design = Design(methods, int(splits), strengths, steps, varied, bool(tsne), bool(landscape))
    _check_size(design.models)
    return design, notes + _undrawn(spec, design)


def _undrawn(spec: StudySpec, design: Design) -> list[str]:
    if any(families.find(one.spec(spec).model.family).is_network for one in design.baselines):
        return []
    return [
        f'--{option} draws nothing, since no model here is a network. Use family = "mlp".'
        for option, wanted in (("tsne", design.tsne), ("landscape", design.landscape))
        if wanted
    ]


def _check_count(name: str, count: int, most: int) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= most:
        raise InputError(f"--{name} is {count!r}. Use a whole number from 1 to {most}.")


def _check_size(models: int) -> None:
    if models > _MOST_MODELS:
        raise InputError(
            f"This comparison would train at least {models:,} models, and the most is "
            f"{_MOST_MODELS:,}. Use fewer penalties, splits, λ or varied values."
        )


def _strengths(lambdas: Sequence[Any]) -> tuple[float, ...]:
    remedy = "Use numbers from 0 to 1e38, such as --lambdas 0.5,2,8."
    if isinstance(lambdas, str) or not isinstance(lambdas, Sized):
        raise InputError(f"lambdas is {lambdas!r}. Give a list of numbers, such as [0.5, 2, 8].")
    if not len(lambdas):
        raise InputError(f"No λ is given. {remedy}")
    for value in lambdas:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        if not is_number or not 0 <= value <= _STRONGEST:
            raise InputError(f"λ can't be {value!r}. {remedy}")
    return tuple(sorted({float(value) for value in lambdas}))


def _varied(vary: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """Return the values by plain key: ``fairness.kernel`` is ``kernel``."""
    if not isinstance(vary, Mapping):
        raise InputError(f"vary is {vary!r}. Give values by key, such as {{'bandwidth': [1, 3]}}.")
    varied: dict[str, list[Any]] = {}
    for written, given in vary.items():
        home, _, key = written.rpartition(".")
        values = plain(given)
        if home and home != HOMES.get(key, "model"):
            raise InputError(f"--vary {written}: there is no such key. Write {key} alone.")
        if key in HOMES and key not in ("lambda", "family", *_OPTIONS):
            raise InputError(
                f"--vary can't change {written}. It takes lambda, family, a hyperparameter, or one "
                f"of {', '.join(_OPTIONS)}. For other keys, compare two study files."
            )
        if key in varied:
            raise InputError(f"--vary names {key} twice. Give all its values at once.")
        if not isinstance(values, list) or not values or any(isinstance(v, dict) for v in values):
            raise InputError(f"--vary {key} needs a list of plain values, such as {key}=A,B.")
        if any(new is None and old is not None for new, old in zip(values, given, strict=True)):
            raise InputError(f"--vary {key} has a value that is not finite. Use ordinary numbers.")
        varied[key] = [value for at, value in enumerate(values) if value not in values[:at]]
    return varied


def _check_variants(study: StudySpec, variants: list[Params]) -> None:
    known = dict.fromkeys(("lambda", "family", *_OPTIONS))
    for variant in variants:
        spec = Method(NONE, variant).spec(study)
        if reason := search_space.refusal(spec, spec.model.family):
            raise InputError(reason)
        known |= dict.fromkeys(search_space.space_of(spec, spec.model.family, _ANY_ROWS))
    for key in variants[0]:
        if key not in known:
            raise InputError(
                f"--vary {key}: the models compared have no such setting. "
                + suggest(key, known, most=40)
            )


def _asked(spec: StudySpec, names: Sequence[str] | None) -> Iterator[tuple[str, bool]]:
    """Yield each penalty, and whether it was asked for by name."""
    if names is None and spec.fairness.penalty is None:
        yield from (("cs", False), ("cvm", False))
        return
    known = ["all", NONE, *penalties.names(), POST]
    for name in spec.fairness.penalty or () if names is None else names:
        if name == "all":
            yield from ((each, False) for each in known[2:])
        elif name in known or {"+", "*"} & set(name):
            yield name, True
        else:
            raise InputError(f"There is no penalty {name!r}. {suggest(name, known, most=30)}")


def _methods(
    spec: StudySpec, names: Sequence[str] | None, variants: list[Params]
) -> tuple[tuple[Method, ...], list[str]]:
    methods, notes = [Method(NONE, variant).baseline for variant in variants], []
    for name, by_name in _asked(spec, names):
        candidates = [Method(name, variant) for variant in variants]
        if name in _TITLES:
            candidates = [Method(name, one.baseline.variant) for one in candidates]
        reasons = [_refusal(method, method.spec(spec)) for method in candidates]
        if by_name and all(reasons):
            raise InputError(reasons[0])
        methods += [one for one, reason in zip(candidates, reasons, strict=True) if not reason]
        notes += [
            f"Left out {name if all(reasons) else one.label}. {reason}"
            for one, reason in zip(candidates, reasons, strict=True)
            if reason
        ]
    return tuple({method.label: method for method in methods}.values()), list(dict.fromkeys(notes))


def _refusal(method: Method, spec: StudySpec) -> str | None:
    name, fairness = method.penalty, spec.fairness
    if name == POST:
        if not spec.task.is_classification:
            return f"The method {name!r} needs a classification. Set data.favourable to use it."
        if any(fairness.bins_of(column) is None for column in fairness.continuous):
            return f"The method {name!r} sets thresholds by group. Make groups with fairness.bins."
    if not method.penalised:
        return None
    if fairness.on == "hidden" and not search_space.traits_of(spec, name).needs_hidden:
        return f'The penalty {name!r} has no form on the hidden layer. Use on = "scores".'
    return search_space.refusal(spec, spec.model.family, name)
