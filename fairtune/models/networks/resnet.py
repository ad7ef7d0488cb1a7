"""ResNet-18 (He et al. 2016), for a column of images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fairtune.errors import InputError
from fairtune.models.networks.family import BatchSize, TorchFamily
from fairtune.models.space import Count, CountOrZero, Positive, Setting, Space
from fairtune.types import Params

if TYPE_CHECKING:
    from torch import nn

_PRETRAINED_WIDTH = 64


def _build(params: Params, channels: int) -> nn.Module:
    from fairtune.models.networks.resnet_layers import ResNet18

    return ResNet18(channels, params["width"])


def _initialise(module: nn.Module, params: Params) -> None:
    from fairtune.models.networks.resnet_layers import load_pretrained

    if params["pretrained"]:
        load_pretrained(module)


class _ResNetFamily(TorchFamily):
    title = "ResNet-18"

    def check(self, space: Space) -> None:
        if any(_extremes(space["pretrained"])) and _extremes(space["width"]) != {_PRETRAINED_WIDTH}:
            raise InputError(
                f"model.pretrained needs width = {_PRETRAINED_WIDTH}, the width of the published "
                "weights. Remove `width` or `pretrained`."
            )


def _extremes(setting: Setting) -> set[Any]:
    return set(setting.choices or setting.between or [setting.default])


RESNET18 = _ResNetFamily(
    _build,
    {
        "pretrained": Setting(False),
        # The channels of the first stage. Fewer make a lighter network for small images.
        "width": Setting(_PRETRAINED_WIDTH, valid=Count),
        "learning_rate": Setting(1e-3, (1e-4, 3e-3), log=True, valid=Positive),
        "batch_size": Setting(128, valid=BatchSize),
        "epochs": Setting(15, valid=Count),
        "correction_rounds": Setting(8, valid=Count),
        "patience": Setting(3, valid=CountOrZero),
    },
    takes_images=True,
    initialise=_initialise,
)
