"""What a reader must know before taking a silent alarm for good news."""

from collections.abc import Iterator, Sequence

from fairtune.deployment.terms import Terms
from fairtune.metrics import Outcomes
from fairtune.metrics.assessment import listed
from fairtune.results.monitoring import MonitorCaution, Period
from fairtune.tables import text


def of_periods(periods: Sequence[Period]) -> Iterator[MonitorCaution]:
    for reason in dict.fromkeys(reason for period in periods for reason in period.untested):
        names = listed([period.period for period in periods if reason in period.untested])
        yield MonitorCaution(kind="untested", message=f"Not fully tested in {names}. {reason}")
    last = periods[-1]
    moved = ["the score"] * last.score_shifted + ([listed(last.shifted)] if last.shifted else [])
    if moved:
        yield MonitorCaution(
            kind="drift",
            message=f"The rows of {last.period!r} are far from the training rows in "
            f"{' and in '.join(moved)}.",
        )


def of_groups(outcomes: Outcomes, terms: Terms) -> Iterator[MonitorCaution]:
    if terms.differs:
        yield MonitorCaution(
            kind="other_groups",
            message=f"The model was not tested on just {listed(terms.spec.data.sensitive)}. These "
            "groups are held to its limit all the same.",
        )
    for attribute in outcomes.sensitive:
        known = terms.known.get(attribute.name)
        if known and (new := attribute.groups[len(known.groups) :]):
            rows = text.counted(int((attribute.codes >= len(known.groups)).sum()))
            yield MonitorCaution(
                kind="new_group",
                message=f"New in {attribute.name!r}, with {rows}: {listed(new)}. A group that the "
                "study did not have is shown, but not held against the target. If it is another "
                "spelling of an old group, correct it.",
            )
        if attribute.probabilities is not None:
            yield MonitorCaution(
                kind="estimated_groups",
                message=f"The groups of {attribute.name!r} are estimated. The test holds only "
                "while their probabilities stay calibrated.",
            )
