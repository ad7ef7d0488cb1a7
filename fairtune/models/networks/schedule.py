"""What changes from epoch to epoch: λ and the learning rate."""

import math
from dataclasses import dataclass

from fairtune.types import Params

#: The factor by which ``ramp_every`` raises λ.
_RAMP = math.sqrt(3)
#: Otherwise λ rises from this share of its value, over this many steps or two epochs.
_FIRST_SHARE, _WARM_STEPS = 0.03, 50


@dataclass(frozen=True)
class Schedule:
    """Epochs count from 0. λ always ends at ``strength``."""

    params: Params
    strength: float
    steps_per_epoch: int

    @property
    def _plain(self) -> int:
        return int(min(self.params["plain_epochs"], self.params["epochs"] - 1))

    @property
    def first_full_epoch(self) -> int:
        """The first epoch at the full λ. No earlier model may be kept: it would be less fair."""
        if not self.strength:
            return 0
        last = int(self.params["epochs"]) - 1 - self._plain
        if every := int(self.params["ramp_every"]):
            return self._plain + last // every * every
        return self._plain + min(math.ceil(_WARM_STEPS / self.steps_per_epoch), last // 2)

    def strength_at(self, epoch: int, step: int = 0) -> float:
        full = self.first_full_epoch
        if epoch >= full:
            return self.strength
        if epoch < self._plain:
            return 0.0
        if every := self.params["ramp_every"]:
            return self.strength / math.pow(_RAMP, math.ceil((full - epoch) / every))
        left = (full - epoch - step / self.steps_per_epoch) / (full - self._plain)
        return float(self.strength * _FIRST_SHARE**left)

    def learning_rate_at(self, epoch: int) -> float:
        every = self.params["step_every"]
        cuts = epoch // every if every else 0
        return float(self.params["learning_rate"] * self.params["step_factor"] ** cuts)
