"""The device on which a text encoder runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[str] = ContextVar("encoder_device", default="auto")


@contextmanager
def encoding_on(device: str) -> Iterator[None]:
    """Meanwhile, this thread encodes text on ``device``: auto, cpu, cuda or cuda:N."""
    token = _asked.set(device)
    try:
        yield
    finally:
        _asked.reset(token)


def encoder_device() -> str:
    """Return the device that was asked for, by default the current GPU if there is one."""
    import torch

    if (device := _asked.get()) not in ("auto", "cuda"):
        return device
    return f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"
