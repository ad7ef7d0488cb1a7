"""The ``[fairness]`` section: the target, the groups that it covers, and the penalties."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fairtune import size_limits
from fairtune.errors import suggest
from fairtune.fairness.limit import Limit
from fairtune.fairness.registry import FAIRNESS_METRICS
from fairtune.penalties.protocol import Options
from fairtune.spec.rules import RULES
from fairtune.spec.section import COLUMNS, Positive, Section, Texts, expecting, name_key
from fairtune.spec.table import GroupColumns, SomeValues, Value, by_name

if TYPE_CHECKING:
    _MetricName = str
else:
    _MetricName = Literal[*FAIRNESS_METRICS]

NO_TARGET = 'there is no target. Under [fairness], set limit = 0.05 or rule = "four-fifths".'


def _rising(cuts: list[float]) -> list[float]:
    if sorted(set(cuts)) != cuts:
        raise ValueError(f"the cuts {cuts} do not rise. Put them in order, each once.")
    return cuts


#: A number of groups of equal size, or the values at which groups start.
Bins = (
    Annotated[int, Field(ge=2, le=size_limits.GROUPS)]
    | Annotated[
        list[float], Field(min_length=1, max_length=size_limits.GROUPS - 1), AfterValidator(_rising)
    ]
)


class GroupOptions(Section):
    """How sensitive columns become groups."""

    intersect: bool = expecting("true or false", False)
    min_group_share: float = expecting("a share from 0 to under 0.5", 0.0, ge=0, lt=0.5)
    continuous: Texts = expecting(COLUMNS, [])
    bins: Bins | dict[str, Bins] | None = expecting(
        f"a number of groups from 2 to {size_limits.GROUPS}, or cuts, such as {{ age = [40] }}"
    )
    reference: dict[str, Value] | None = expecting(
        'a group by attribute, such as { race = "White" }'
    )
    protected: dict[str, SomeValues] | None = expecting(
        'groups by attribute, such as { race = ["Black", "Hispanic"] }'
    )

    def reference_of(self, attribute: str) -> Value | None:
        return by_name(self.reference, attribute)

    def protected_of(self, attribute: str) -> list[Value]:
        return by_name(self.protected, attribute) or []

    def is_continuous(self, column: str) -> bool:
        return name_key(column) in map(name_key, self.continuous)

    def bins_of(self, column: str) -> int | list[float] | None:
        """Return how a continuous column is cut, or ``None`` if it is used directly."""
        if not isinstance(self.bins, dict):
            return self.bins
        return by_name(self.bins, column)

    @model_validator(mode="after")
    def _cuts_only_continuous_columns(self) -> Self:
        if self.bins and not self.continuous:
            raise ValueError(
                "fairness.bins cuts continuous columns. List them in fairness.continuous."
            )
        for name in self.bins if isinstance(self.bins, dict) else ():
            if not self.is_continuous(name):
                raise ValueError(f"fairness.bins cuts {name!r}. Add it to fairness.continuous.")
        return self

    @model_validator(mode="after")
    def _protects_against_a_reference(self) -> Self:
        for name in self.protected or ():
            if self.reference_of(name) is None:
                raise ValueError(
                    f"fairness.protected needs a group of {name!r} to compare with. Name it in "
                    "fairness.reference."
                )
        return self


class FairnessSection(GroupOptions):
    """After validation ``metric``, ``limit``, ``intersect`` and ``min_group_share`` hold what a
    ``rule`` implies."""

    rule: str | None = expecting(f"one of {', '.join(RULES)}")
    metric: _MetricName = "dp_gap"
    #: ``None`` only with ``max_utility_loss``.
    limit: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="above 0 and below 1, such as 0.05 for a gap or 0.8 for impact_ratio "
        "(no sample can confirm exact parity, and every model meets the other extreme)",
    )
    max_utility_loss: Positive | None = expecting("above 0, in the utility's units, such as 0.01")
    confidence: float = expecting("above 0.5 and below 1, such as 0.95", 0.95, gt=0.5, lt=1)
    trust_probabilities: bool | None = expecting("true or false")
    #: ``None`` is the default: those of CS and CvM that can serve the study.
    penalty: Annotated[Texts, Field(min_length=1)] | None = expecting(
        "a penalty's name, or a list of names"
    )
    kernel: Literal["gaussian", "laplacian", "polynomial"] = "gaussian"
    on: Literal["scores", "hidden"] = "scores"
    form: Literal["pairs", "joint"] = "pairs"
    power: Literal["squared", "absolute"] = "squared"
    ties: Literal["averaged", "literal"] = "averaged"
    soft_rank: Literal["auto", "scipy", "torchsort"] = "auto"

    def to_limit(self) -> Limit:
        """With ``max_utility_loss`` it is provisional, until the search has found one."""
        limit = self.limit or FAIRNESS_METRICS[self.metric].starting_limit
        return Limit(self.metric, limit, self.confidence, bool(self.trust_probabilities))

    def options(self) -> Options:
        """Return the penalties' variants, with the default smoothing."""
        return Options(
            kernel=self.kernel,
            on=self.on,
            form=self.form,
            power=self.power,
            ties=self.ties,
            soft_rank=self.soft_rank,
        )

    def check_groups(self, sensitive: Sequence[str], columns: GroupColumns) -> None:
        """Raise ``ValueError`` unless this target can be judged on the ``sensitive`` attributes."""
        estimated = list(columns.group_probabilities or ())
        for key, names in (
            ("fairness.reference", self.reference),
            ("data.group_columns", columns.group_columns),
            ("data.group_probabilities", estimated),
        ):
            for name in names or ():
                if name_key(name) not in map(name_key, sensitive):
                    raise ValueError(
                        f"{key} names {name!r}, which is not in data.sensitive. "
                        + suggest(name, sensitive)
                    )
                if key != "fairness.reference" and self.is_continuous(name):
                    raise ValueError(
                        f"{name!r} is in both {key} and fairness.continuous. Remove one."
                    )
        kind = FAIRNESS_METRICS[self.metric]
        if self.reference and not kind.takes_reference:
            raise ValueError(
                f"fairness.metric {self.metric} does not compare pairs of groups. Remove "
                "fairness.reference, or use another metric."
            )
        if estimated and not kind.takes_probabilities:
            able = (name for name, one in FAIRNESS_METRICS.items() if one.takes_probabilities)
            raise ValueError(
                f"fairness.metric {self.metric} can't be estimated from data.group_probabilities. "
                f"Use recorded groups, or one of {', '.join(able)}."
            )
        if estimated and self.intersect and len(sensitive) > 1:
            raise ValueError(
                f"fairness.intersect can't combine the estimated groups of {estimated[0]!r} with "
                "others. Remove it, or give a probability for each combination as one attribute."
            )

    @model_validator(mode="before")
    @classmethod
    def _apply_rule(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        name = keys.get("rule")
        if not isinstance(name, str):
            return keys
        if name not in RULES:
            raise ValueError(f"fairness.rule {name!r} is not known. {suggest(name, RULES)}")
        rule = RULES[name]
        fixed: dict[str, Any] = {"metric": rule.metric}
        if rule.sets_limit:
            fixed["limit"] = rule.limit
        if rule.intersect:
            fixed["intersect"] = True
        for key, value in fixed.items():
            if keys.get(key, value) != value:
                raise ValueError(
                    f"fairness.rule {name!r} sets {key} to {value!r}, but fairness.{key} is "
                    f"{keys[key]!r}. Remove one of the two."
                )
        return {"limit": rule.limit, "min_group_share": rule.min_group_share, **fixed, **keys}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.limit is None and self.max_utility_loss is None:
            raise ValueError(NO_TARGET)
        if self.limit is not None and self.max_utility_loss is not None:
            raise ValueError(
                f"fairness.max_utility_loss and fairness.{'rule' if self.rule else 'limit'} both "
                "set the limit. Remove one."
            )
        allowed = RULES[self.rule].min_group_share if self.rule else 0
        if 0 < allowed < self.min_group_share:
            raise ValueError(
                f"fairness.rule {self.rule!r} leaves out only groups under {allowed:g}. "
                "Lower fairness.min_group_share, or remove the rule."
            )
        if self.penalty and len(set(self.penalty)) < len(self.penalty):
            raise ValueError("fairness.penalty lists a name twice. Remove one.")
        return self
