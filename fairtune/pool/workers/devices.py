"""From what ``--device`` says to the devices of this machine."""

import gc
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from fairtune.data.features.encoder_device import encoding_on
from fairtune.errors import FairtuneError, InputError


def resolve(device: str) -> str:
    """Return ``cpu`` or ``cuda:N`` for ``auto``, ``cpu``, ``cuda`` or ``cuda:N``."""
    return candidates(device)[0]


def candidates(device: str) -> list[str]:
    """Return every device that ``device`` allows: each GPU for ``auto`` and ``cuda``."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise InputError(f"There is no device {device!r}. Use auto, cpu, cuda or cuda:N.")
    if device == "cpu":
        return ["cpu"]
    gpus = [f"cuda:{index}" for index in range(gpu_count())]
    if device == "auto":
        return gpus or ["cpu"]
    if not gpus:
        raise InputError(
            f"The device {device} was asked for, but PyTorch finds no GPU here. Use --device cpu, "
            "or check the NVIDIA driver, CUDA_VISIBLE_DEVICES and that PyTorch is a CUDA build."
        )
    if device == "cuda":
        return gpus
    if device not in gpus:
        raise InputError(f"There is no GPU {device} here. Choose from {', '.join(gpus)} or cpu.")
    return [device]


def reading_on(device: str) -> AbstractContextManager[None]:
    """Check ``device``. Meanwhile, the text of a table that is read is encoded on it."""
    candidates(device)
    return encoding_on(device)


@contextmanager
def current(device: str) -> Iterator[None]:
    """Meanwhile, text is encoded on ``device``, and ``"cuda"`` means it to a user's own code."""
    with ExitStack() as stack:
        stack.enter_context(encoding_on(device))
        if device != "cpu":
            import torch

            stack.enter_context(torch.cuda.device(device))
        yield


def recover(device: str) -> None:
    """Free what a failed trial left on a GPU, and make sure that the GPU still answers.

    Some CUDA errors last as long as the process. Such a worker must go, or it would fail every
    trial that it takes.
    """
    if device == "cpu":
        return
    import torch

    gc.collect()
    try:
        torch.cuda.synchronize(device)
        torch.cuda.empty_cache()
    except RuntimeError as error:
        raise FairtuneError(f"The GPU {device} has failed: {error}. Start a new worker.") from None


def gpu_count() -> int:
    """Count the usable GPUs, without importing torch where there is no sign of a driver."""
    nodes = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))
    driver = any(node.exists() for node in nodes) or shutil.which("nvidia-smi")
    if not driver or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
