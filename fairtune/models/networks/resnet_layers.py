"""The layers of ResNet-18, named as in the published ImageNet weights.

torchvision has them too, but ties an installation to one exact build of torch.
"""

import os

import safetensors.torch
import torch
from torch import Tensor, nn

from fairtune.errors import FairtuneError

_WEIGHTS = "timm/resnet18.a1_in1k"
#: Names a local copy of those weights, for a worker that can't reach the model hub.
_LOCAL = "FAIRTUNE_RESNET18_WEIGHTS"


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        nn.init.zeros_(self.bn2.weight)  # each block starts as the identity
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = _convolution(inputs, outputs, 1, stride)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return torch.relu(change + self.downsample(x))


class ResNet18(nn.Sequential):
    """Maps images (n, channels, size, size) to (n, 1)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(channels, width, 7, 2), nn.BatchNorm2d(width)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)
        inputs = width
        for stage in range(4):
            outputs = width * 2**stage
            blocks = nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            self.add_module(f"layer{stage + 1}", blocks)
            inputs = outputs
        self.pool, self.flatten = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        self.fc = nn.Linear(inputs, 1)


def load_pretrained(module: nn.Module) -> None:
    """Give every layer but the last its ImageNet weights."""
    try:
        weights = safetensors.torch.load_file(os.environ.get(_LOCAL) or _download())
    except (OSError, safetensors.SafetensorError) as error:
        raise FairtuneError(
            f"The weights of {_WEIGHTS} could not be had: {error}. Copy its model.safetensors to "
            f"this machine, and set {_LOCAL} to its path."
        ) from error
    head = {name: value for name, value in module.state_dict().items() if name.startswith("fc.")}
    module.load_state_dict(weights | head)


def _download() -> str:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise FairtuneError(
            'model.pretrained needs the images extra. Run pip install ".[images]" in a clone.'
        ) from error
    return str(hf_hub_download(_WEIGHTS, "model.safetensors"))
