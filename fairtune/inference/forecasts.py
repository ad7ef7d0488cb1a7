"""What the holdout test will show, foreseen from the validation rows alone."""

from dataclasses import dataclass

import numpy as np

from fairtune.bounds.protocol import Contrasts
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import obstacle, shut_out
from fairtune.metrics.outcomes import Outcomes


@dataclass(frozen=True)
class Forecast:
    """Where ``value`` is undefined, the other three are 0."""

    #: The target metric on validation, on its own scale.
    value: float | None
    #: How far beyond ``value`` the holdout's bound will typically lie, as a gap.
    margin: float
    #: The standard error of ``value``.
    spread: float
    #: The probability that the holdout test passes, given the noise of both samples.
    chance: float


def forecast(limit: Limit, validation: Outcomes, holdout_ratio: float) -> Forecast:
    """Foresee a model's test on the holdout.

    Both samples are simulated with the same fixed draws for every model, so the answer is
    deterministic and two models' chances differ only because the models do.

    Args:
        limit: The limit that will be tested.
        validation: A model's outcomes on rows like the holdout's.
        holdout_ratio: The holdout's size over that of ``validation``. With strata, those rows are
            divided as the holdout's are.
    """
    cohorts = limit.kind.cohorts(validation)
    value = limit.kind.value(cohorts) if np.isfinite(validation.scores).all() else None
    if value is None:
        return Forecast(None, 0.0, 0.0, 0.0)
    random = np.random.default_rng(0)
    kind, alpha = limit.kind, 1 - limit.confidence
    parts = [
        kind.bounds(c, alpha).contrasts(kind.growth(c, holdout_ratio), random) for c in cohorts
    ]
    every = Contrasts.joined(parts)
    estimates, margins, noise = every.estimates, every.margins, every.noise

    # Noise inflates the worst of many pairs on validation and on the holdout alike, so the margin
    # is the distance between the two, both drawn around the same truth.
    truth = every.signal * estimates
    typical_value = np.median((truth + noise).max(axis=1))
    typical_bound = np.median((truth + margins + noise * every.shrinkage).max(axis=1))
    bounds = (truth + margins + noise * np.sqrt(every.signal + every.shrinkage**2)).max(axis=1)
    barred = any(obstacle(cohort) or shut_out(cohort) for cohort in cohorts)
    chance = 0.0 if barred else np.mean(bounds <= limit.allowed_gap)
    return Forecast(
        value,
        margin=max(float(typical_bound - typical_value), 0.0),
        spread=float(noise[:, estimates.argmax()].std()),
        chance=float(chance),
    )
