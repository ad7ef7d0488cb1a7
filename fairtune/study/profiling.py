"""Making the profile that a delivered model keeps of its study."""

import numpy as np

from fairtune.metrics import utility
from fairtune.models.problem import Problem
from fairtune.models.profile import Histogram, KnownGroups, Profile
from fairtune.models.saved import SavedModel
from fairtune.spec import StudySpec

_MOST_SCORED = 20_000


def profile_of(
    spec: StudySpec, problem: Problem, model: SavedModel, split_by: str | None = None
) -> Profile:
    """Return the profile of a study's model. Its rows were kept together by ``split_by``."""
    train, weights = problem.train, problem.train.row_weights()
    scored = np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_MOST_SCORED]
    settings = spec.settings()
    # `keep` chose the study's rows, not new ones, and may list people by their IDs.
    del settings["data"]["keep"]
    return Profile(
        settings=settings,
        attributes=list(map(KnownGroups.of, train.sensitive)),
        rows=len(train),
        features=[
            *(Histogram.of_numbers(column, weights) for column in train.features.numbers.T),
            *(Histogram.of_codes(column, weights) for column in train.features.codes.T),
        ],
        score=Histogram.of_numbers(model.scores(train.features.take(scored)), weights[scored]),
        utility=utility(spec.utility, model.outcomes(problem.validation)),
        identifier=None if spec.data.split_by else split_by,
    )
