"""A pretrained text encoder from Hugging Face or a folder. No code that comes with it is run."""

from __future__ import annotations

import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.markup import escape
from rich.progress import track
from torch import Tensor

from fairtune.data.features.encoder_device import encoder_device
from fairtune.data.schema import Encoder
from fairtune.errors import InputError

#: (n, length) a text's tokens, and then -1. A blank has only -1.
Tokens: TypeAlias = NDArray[np.int32]

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
#: Names the folder of an encoder that has moved since a model was trained.
_MOVED = "FAIRTUNE_ENCODER"
_POOLING, _SENTENCES = "1_Pooling/config.json", "sentence_bert_config.json"
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_LONGEST = 512
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}
#: The most bytes of vectors that are remembered, so that a text is not encoded twice.
_REMEMBERED = 2**29
#: Fewer texts than this are encoded too quickly to need a progress bar.
_MANY = 500
#: Nor does a download that takes less than this, as when the files are in the cache.
_QUIET_SECONDS = 2


def choose_encoder(name: str | None, base: Path, *, is_tuned: bool) -> tuple[Encoder, int]:
    """Return the encoder that a study names, and its vectors' length. A folder is in ``base``."""
    name = name or DEFAULT
    if (folder := base / Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), _digest(folder)
    else:
        folder = _download(name, None)
        revision = folder.name
    length = min(_setting(folder / _SENTENCES, "max_seq_length") or _LONGEST, _LONGEST)
    is_first = _setting(folder / _POOLING, "pooling_mode_cls_token")
    encoder = Encoder(name, revision, length, "first" if is_first else "mean", is_tuned)
    return encoder, load_encoder(encoder).size


def load_encoder(encoder: Encoder, device: str | None = None) -> Pretrained:
    """Return an encoder on ``device``, by default that of ``encoder_device``."""
    return _load(replace(encoder, is_tuned=False), device or encoder_device())


def folder_of(encoder: Encoder) -> Path:
    """Return the folder that holds the very files of a model's encoder."""
    if not encoder.is_folder:
        return _download(encoder.name, encoder.revision)
    folder = Path(os.environ.get(_MOVED) or encoder.name)
    if not folder.is_dir() or _digest(folder) != encoder.revision:
        raise InputError(
            f"The model needs the encoder that was in {encoder.name}, and {folder} does not hold "
            f"those files. Put them back, or set ${_MOVED} to a copy of the folder."
        )
    return folder


@lru_cache(maxsize=2)
def _load(encoder: Encoder, device: str) -> Pretrained:
    _require_extra()
    name, folder = encoder.name, folder_of(encoder)
    try:
        return Pretrained(folder, encoder, device)
    except Exception as error:  # transformers and its tokenizers raise errors of many kinds
        raise InputError(
            f"The encoder {name!r} can't be used: {_cause(error)}. Choose a text encoder that has "
            "safetensors weights and needs no code of its own."
        ) from error


def _require_extra() -> None:
    if not find_spec("transformers"):
        raise InputError("Text needs one more package: pip install 'fairtune[text]'")


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def _download(name: str, revision: str | None) -> Path:
    """Return the folder of a revision in Hugging Face's cache. It is named after its commit."""
    _require_extra()
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *given: Any, **options: Any) -> None:
            options["delay"] = _QUIET_SECONDS
            super().__init__(*given, **options)  # type: ignore[no-untyped-call]

    def fetch(*, offline: bool) -> Path:
        found = snapshot_download(
            name, revision=revision, allow_patterns=_FILES, local_files_only=offline, tqdm_class=Bar
        )
        return Path(found)

    try:
        with suppress(LocalEntryNotFoundError):
            # A model that was fetched once scores without a connection.
            if revision and any((cached := fetch(offline=True)).glob("*.safetensors")):
                return cached
        return fetch(offline=False)
    except Exception as error:  # the hub's HTTP library has errors of its own
        cause = "no model has such a name" if type(error) is HFValidationError else _cause(error)
        raise InputError(
            f"The encoder {name!r} is no folder, and can't be had from Hugging Face: "
            f"{cause}. Check model.encoder and the connection, or name a folder that "
            "holds a copy."
        ) from error


def _digest(folder: Path) -> str:
    files = {path for pattern in (*_FILES, _POOLING) for path in folder.glob(pattern)}
    digest = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()}"


def _setting(path: Path, key: str) -> Any:
    try:
        return json.loads(path.read_bytes()).get(key) if path.is_file() else None
    except ValueError as error:
        raise InputError(f"The encoder's file {path} is damaged. Copy it again.") from error


class Pretrained:
    """Turns a text into one vector of length 1. Its weights never change."""

    def __init__(self, folder: Path, encoder: Encoder, device: str) -> None:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        safe: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, **safe)
        with torch.random.fork_rng(devices=[]):
            # The attention is named here, since a configuration could name code to fetch for it.
            self.model: Any = AutoModel.from_pretrained(
                folder, use_safetensors=True, attn_implementation="eager", **safe
            )
        self.model.float().to(device).eval().requires_grad_(False)
        self.device = torch.device(device)
        #: Held while the model runs, since fine-tuning attaches its adapters to it for a while.
        self.lock = threading.RLock()
        #: The most tokens that are read of a text.
        self.length: int = min(
            encoder.length,
            getattr(self.model.config, "max_position_embeddings", _LONGEST),
            self._tokenizer.model_max_length,
        )
        self._pools_first = encoder.pooling == "first"
        self.size: int = self.encoded(self.tokens(["A first text."])).shape[1]
        self._known: dict[bytes, NDArray[np.float32]] = {}

    def tokens(self, texts: Sequence[str]) -> Tokens:
        tokens = np.full((len(texts), self.length), -1, np.int32)
        for start in range(0, len(texts), _MANY):
            some = list(texts[start : start + _MANY])
            found = self._tokenizer(some, truncation=True, max_length=self.length)["input_ids"]
            for row, own in enumerate(found, start):
                tokens[row, : len(own)] = own
        return tokens

    def states(self, tokens: Tokens) -> Tensor:
        """Return (n, longest text, size) the last layer's state of each token."""
        ids = self._trimmed(tokens)
        padded = ids.masked_fill(ids < 0, self._tokenizer.pad_token_id or 0)
        with self.lock:
            found = self.model(input_ids=padded, attention_mask=(ids >= 0).long())
        states: Tensor = found.last_hidden_state
        return states

    def encoded(self, tokens: Tokens) -> Tensor:
        """Return (n, size) the vectors of one batch, which has no blank."""
        states = self.states(tokens).float()
        is_token = (self._trimmed(tokens) >= 0)[..., None]
        pooled = states[:, 0] if self._pools_first else (states * is_token).sum(dim=1)
        return torch.nn.functional.normalize(pooled, dim=1)

    def _trimmed(self, tokens: Tokens) -> Tensor:
        longest = int((tokens >= 0).sum(axis=1).max())
        return torch.tensor(tokens[:, :longest], dtype=torch.long, device=self.device)

    def vectors(self, tokens: Tokens, title: str) -> NDArray[np.float32]:
        """Return (n, size) the vectors of any number of texts, with NaN for a blank."""
        return self.in_batches(self.encoded, tokens, self._known, title)

    @torch.no_grad()
    def in_batches(
        self,
        encode: Callable[[Tokens], Tensor],
        tokens: Tokens,
        known: dict[bytes, NDArray[np.float32]],
        title: str | None = None,
    ) -> NDArray[np.float32]:
        """Run ``encode`` once for each distinct text that is not ``known``, and remember it."""
        keys = keys_of(tokens)
        found = {key: known[key] for key in keys if key in known}
        found[b""] = np.full(self.size, np.nan, np.float32)
        new = {key: row for row, key in enumerate(keys) if key not in found}
        batches = list(self._batches(tokens, np.array([new[key] for key in sorted(new)], int)))
        console = Console(stderr=True)
        for rows in track(
            batches,
            escape(title or ""),
            console=console,
            transient=console.is_terminal,
            disable=not title or len(new) < _MANY,
        ):
            for row, vector in zip(rows, encode(tokens[rows]).cpu().numpy(), strict=True):
                found[keys[row]] = vector
                if len(known) * vector.nbytes < _REMEMBERED:
                    known[keys[row]] = vector
        return np.array([found[key] for key in keys], np.float32).reshape(-1, self.size)

    def _batches(self, tokens: Tokens, rows: NDArray[np.int_]) -> Iterator[NDArray[np.int_]]:
        """A batch has texts of one length, so that no time goes on padding."""
        lengths = (tokens >= 0).sum(axis=1)[rows]
        for length in np.random.default_rng(0).permutation(np.unique(lengths)):
            alike, size = rows[lengths == length], _BATCH_TOKENS[self.device.type] // length
            yield from np.split(alike, range(size, len(alike), size))


def keys_of(tokens: Tokens) -> list[bytes]:
    """Return what equal texts have in common. It is empty for a blank."""
    return [row[row >= 0].tobytes() for row in tokens]
