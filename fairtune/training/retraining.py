"""A path of networks that are each trained at one λ, on the true labels and in batches.

It serves what a fine-tuning can't: a penalty on the hidden layer, and ``start = "fresh"``.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fairtune.models.adjusted import adjusted
from fairtune.models.balance import training_level, with_level
from fairtune.models.incumbent import Corrected
from fairtune.models.problem import Problem
from fairtune.models.protocol import Checkpoints, Scorer, Snapshots, TrainConfig, Trainer
from fairtune.spec.study import Range, StudySpec
from fairtune.training import lambda_search, search_space
from fairtune.training.fine_tuning import Round
from fairtune.training.holding import Holding
from fairtune.training.trials import Proposal

#: The shares of the baseline's gap that the networks are meant to leave.
_SHARES = (0.8, 0.6, 0.4, 0.25, 0.12, 0.05)


@dataclass(frozen=True)
class Retraining:
    spec: StudySpec
    problem: Problem
    trainer: Trainer
    config: TrainConfig
    holding: Holding
    _networks: list[Scorer] = field(default_factory=list)

    def rounds(self, proposal: Proposal, baseline: Scorer) -> Iterator[Round]:
        problem, penalty = self.problem, self.config.penalty
        assert penalty is not None
        for strength in self._strengths(proposal, baseline):
            config = replace(self.config, penalty=replace(penalty, strength=strength))
            self._networks.append(scorer := self.trainer.fit(config).scorer)
            scorer = Corrected(problem.start, scorer) if problem.start else scorer
            self.holding.hold(scorer.margins(self.holding.probe.rows))
            points, rows = self.holding.scorecard, problem.validation.features
            if problem.task.is_multiplicative:
                margins = adjusted(scorer, points).margins(problem.train.features)
                points = with_level(problem.schema, points, training_level(problem, margins))
            added = points.margins(rows) if points else 0.0
            yield Round(strength, scorer.margins(rows) + added, points)

    def checkpoints(self) -> Checkpoints:
        return Snapshots(self._networks)

    def _strengths(self, proposal: Proposal, baseline: Scorer) -> list[float]:
        written, last = self.spec.search.strength, proposal.strength
        if written is not None and not isinstance(written, Range):
            return [last]
        order = search_space.traits_of(self.spec, proposal.penalty, proposal.power).order
        scale = lambda_search.strength_scale(self.spec, self.problem, baseline, proposal)
        guesses = [lambda_search.strength_for(scale, order, share) for share in _SHARES]
        least = written.min if written else 0.0
        return sorted({max(min(guess, last or guess), least) for guess in guesses})
