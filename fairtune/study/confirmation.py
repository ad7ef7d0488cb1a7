"""Testing a fixed sequence of models on the holdout, by the fallback procedure (Wiens, 2003).

Each model has a share of the risk, and a model that passes hands its risk on to the next. A model
outside the limit then passes, anywhere in the sequence, no more often than in one test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import Assessment
from fairtune.inference.joint import assess_all
from fairtune.metrics import Outcomes
from fairtune.study.candidates import Candidate
from fairtune.study.sequence import Selection


@dataclass(frozen=True)
class Test:
    candidate: Candidate
    #: That of this model's own bound. It is never below the study's.
    confidence: float
    found: Assessment


def confirm(
    limit: Limit, selection: Selection, outcomes_of: Callable[[Candidate], Outcomes]
) -> list[Test]:
    """Test each model that has some risk to spend. The last that passes is to be delivered."""
    tests, risk = [], 0.0
    for candidate, own in zip(selection.sequence, selection.risks, strict=True):
        if risk := risk + own:
            confidence = round(1 - risk * (1 - limit.confidence), 12)
            found = assess_all(
                replace(limit, confidence=confidence), outcomes_of(candidate), planning=False
            )
            tests.append(Test(candidate, confidence, found))
            risk *= found.passed
    return tests


def round_limit(limit: Limit, gap: float) -> float:
    """Return the limit at ``gap``, rounded to two digits away from parity."""
    step = 10 ** (math.floor(math.log10(max(gap, 1e-6))) - 1)
    return round(limit.gap(math.ceil(max(gap, 1e-6) / step - 1e-9) * step), 10)
