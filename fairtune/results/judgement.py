"""How the test of a limit came out, in a study or in an audit."""

from pydantic import Field

from fairtune.results.figures import AttributeTest
from fairtune.results.record import Record
from fairtune.types import Verdict


class Judgement(Record):
    """The figures are those of an ``Assessment``. Without a limit there is no verdict."""

    verdict: Verdict | None
    value: float | None = None
    bound: float | None = None
    opposite: float | None = None
    by_attribute: dict[str, AttributeTest] = Field(default_factory=dict)
    reason: str | None = None
    rows_needed: int | None = None
