"""Any penalty, measured among the rows that share a true label."""

from dataclasses import replace

import torch
from torch import Tensor

from fairtune.errors import InputError
from fairtune.penalties.protocol import Batch, Penalty


def within_labels(penalty: Penalty, *labels: int) -> Penalty:
    """Return the sum, over the labels, of a stateless penalty among the rows that have it."""

    def conditioned(batch: Batch) -> Tensor:
        if batch.labels is None:
            raise InputError("This penalty needs the true labels. Set `labels` in the batch.")
        absent = -1 if batch.groups else torch.nan
        parts = [torch.where(batch.labels == label, batch.sensitive, absent) for label in labels]
        return torch.stack([penalty(replace(batch, sensitive=part)) for part in parts]).sum()

    return conditioned
