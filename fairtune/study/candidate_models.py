"""From a candidate to its model, and to what that does on some rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

from fairtune.data.dataset import Rows
from fairtune.metrics import Outcomes
from fairtune.models import registry as families
from fairtune.models.paths import ModelPath
from fairtune.models.problem import Link
from fairtune.models.recalibration import recalibrated
from fairtune.models.saved import SavedModel
from fairtune.study.candidates import Candidate
from fairtune.training.stored_dataset import StoredDataset
from fairtune.training.trials import StoredModel
from fairtune.types import Floats

Part = Literal["validation", "holdout"]


class CandidateModels:
    """Each stored model is loaded once, and scores each part once for all of its mixes."""

    def __init__(self, dataset: StoredDataset) -> None:
        self.dataset = dataset
        self._stored = cache(lambda model: model.load(dataset.storage))
        self._plain = cache(self._margins_of)
        self._along = cache(self._margins_along)
        self._decisions: dict[tuple[StoredModel, float], tuple[Link, float]] = {}

    def model(self, candidate: Candidate) -> SavedModel:
        """Return the candidate as one ordinary model."""
        stored: SavedModel = self._stored(candidate.model)
        link, threshold = self._decision(candidate)
        scorer = stored.scorer
        if candidate.start:
            scorer = self._path(candidate.start, candidate.model).at(candidate.mix)
        return replace(stored, scorer=scorer, link=link, threshold=threshold)

    def outcomes(self, candidate: Candidate, part: Part) -> Outcomes:
        """Asking for the holdout reads it. The scores may differ from ``model``'s by rounding."""
        link, threshold = self._decision(candidate)
        return self._rows(part).outcomes(link.scores(self._margins(candidate, part)), threshold)

    def _decision(self, candidate: Candidate) -> tuple[Link, float]:
        """Return the link and the threshold, both of which validation fixes."""
        if (key := (candidate.model, candidate.mix)) not in self._decisions:
            problem, margins = self.dataset.problem, self._margins(candidate, "validation")
            link, threshold = problem.link, problem.threshold_for(margins)
            if self.dataset.spec.model.calibrate:
                link, threshold = recalibrated(problem, margins, threshold)
            self._decisions[key] = link, threshold
        return self._decisions[key]

    def _margins(self, candidate: Candidate, part: Part) -> Floats:
        if candidate.start is None:
            return self._plain(candidate.model, part)
        return self._along(candidate.start, candidate.model, part)(candidate.mix)

    def _margins_of(self, model: StoredModel, part: Part) -> Floats:
        stored: SavedModel = self._stored(model)
        return stored.scorer.margins(self._rows(part).features)

    def _margins_along(
        self, start: StoredModel, end: StoredModel, part: Part
    ) -> Callable[[float], Floats]:
        ends = self._plain(start, part), self._plain(end, part)
        return self._path(start, end).margins(self._rows(part).features, ends)

    def _path(self, start: StoredModel, end: StoredModel) -> ModelPath:
        first, last = self._stored(start), self._stored(end)
        return ModelPath(families.find(last.family), first.scorer, last.scorer)

    def _rows(self, part: Part) -> Rows:
        return self.dataset.holdout if part == "holdout" else self.dataset.problem.validation
