"""Any scikit-learn estimator or pipeline as a family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fairtune.models.protocol import Checkpoints, Family, Scorer, Trainer
from fairtune.models.space import Space
from fairtune.models.trees import Trees
from fairtune.types import Params

if TYPE_CHECKING:
    from fairtune.data.schema import Schema
    from fairtune.models.problem import Problem


@dataclass(frozen=True, eq=False)
class Estimators(Family):
    """The baseline is the user's estimator, and a penalised model adds small trees to it."""

    #: Unfitted. A saved model of scikit-learn's own parts loads without it.
    estimator: Any = None

    takes_start = False
    correction_keys = Trees.correction_keys

    def space(self, rows: int) -> Space:
        of_trees = Trees().space(rows)
        return {key: of_trees[key] for key in ("correction_rounds", *self.correction_keys, "aside")}

    def searchable(self) -> Params:
        return dict(self.estimator.get_params())

    def rehearse(self, problem: Problem, params: Params) -> list[str]:
        from fairtune.models.own.estimator_training import EstimatorTrainer

        return EstimatorTrainer(self.estimator, problem).rehearse(params)

    def trainer(self, problem: Problem, device: str) -> Trainer:
        from fairtune.models.own.estimator_training import EstimatorTrainer

        return EstimatorTrainer(self.estimator, problem)

    def load(self, files: Mapping[str, bytes], params: Params, schema: Schema) -> Scorer:
        from fairtune.models.own.fitted import Fitted

        fitted = Fitted.from_files(files, schema, self.estimator)
        fitted.framing.check_unchanged(files, fitted.uncorrected)
        return fitted

    def load_checkpoints(
        self, files: Mapping[str, bytes], params: Params, schema: Schema
    ) -> Checkpoints:
        from fairtune.models.own.fitted import Corrections, Fitted
        from fairtune.models.trees.prefixes import Prefixes

        fitted = Fitted.from_files(files, schema, self.estimator)
        return Corrections(fitted, Prefixes.from_files(files))
