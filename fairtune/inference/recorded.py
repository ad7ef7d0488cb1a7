"""When estimated groups may take part in a verdict: recorded groups decide it."""

from dataclasses import replace

import numpy as np

from fairtune.bounds.mean_bounds import MeanBounds
from fairtune.bounds.means import Means
from fairtune.fairness.limit import Limit
from fairtune.metrics.cohorts import Cohort
from fairtune.metrics.outcomes import Sensitive
from fairtune.metrics.partly_recorded import PartlyRecorded


def unvouched(limit: Limit, attribute: Sensitive) -> str | None:
    """Return why there is no test, if only probabilities that nobody vouched for are known."""
    if not attribute.estimated or attribute.has_recorded or limit.trust_probabilities:
        return None
    return (
        f"The groups of {attribute.name!r} are only estimated, and estimates can err either way, "
        f"so they settle nothing. Record the true {attribute.name!r} of a random part of the rows, "
        "or vouch for the probabilities with `trust_probabilities`."
    )


def worst_case_bounds(limit: Limit, cohort: Cohort) -> MeanBounds | None:
    """Return bounds that hold whichever groups the unrecorded rows are in, if they are needed.

    They are needed when the recorded rows are plainly not a random part of all rows.
    """
    members = cohort.members
    if not isinstance(members, PartlyRecorded):
        return None
    values = limit.kind.compared(cohort)
    if members.is_random_part(values):
        return None
    known = cohort.recorded_part()
    (means,) = Means.of(known, values[np.searchsorted(cohort.rows, known.rows)])
    means = replace(means, slack=members.furthest_shifts(values))
    return limit.kind.bounds_of_means([means], cohort, 1 - limit.confidence)


def not_a_random_part(cohort: Cohort) -> str:
    """Return why there is no test, where ``worst_case_bounds`` leave the verdict open."""
    return (
        f"The rows whose {cohort.attribute.name!r} is recorded are not a random part: they differ "
        "from the others in how they are treated or in their probabilities, and the others could "
        "turn the verdict. Record the groups of rows that are drawn at random."
    )
