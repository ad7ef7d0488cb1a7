"""A network's input as raw numbers and category codes, for a module that encodes them itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fairtune.models.networks.encoding import Inputs, TableEncoder


class Columns(NamedTuple):
    """What ``build`` is told of them."""

    numbers: int
    #: How many codes each category column has, counting 0 for a blank or an unseen category.
    categories: list[int]


class RawEncoder(TableEncoder):
    """It keeps the typical values, which fill the blanks and which reasons are measured against."""

    def __init__(self, layout: Mapping[str, Tensor], levels: Sequence[int]) -> None:
        super().__init__(layout, [])
        self.columns = Columns(self.typical_numbers.shape[1], [count + 1 for count in levels])

    def raw(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        medians = self.typical_numbers[len(self.typical_numbers) // 2]
        numbers = inputs.numbers.to(medians.dtype)
        return torch.where(numbers.isnan(), medians, numbers), inputs.codes.long() + 1
