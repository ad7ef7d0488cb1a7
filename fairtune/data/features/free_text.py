"""Columns of free text: recognising them, and turning them into vectors."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from fairtune import size_limits
from fairtune.data.schema import Encoder
from fairtune.tables import text
from fairtune.tables.column import FEW, Column

FREE_TEXT = "free text that data.text does not list"
#: A word, or two characters of a script that puts no spaces between its words.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}|\pL\S*"
#: Free text has so many words in a typical cell, and at least so many different cells.
_WORDS, _DIFFERENT = 4, 30
#: At least this share of its cells are too rare to be categories.
_RARE = 0.25
_SAMPLE = 500


def is_free_text(column: Column) -> bool:
    """Tell whether a column holds phrases or sentences, of which many seldom repeat."""
    if column.is_typed or len(column.values) < _DIFFERENT:
        return False
    counts = column.counts[~column.blank]
    if counts[counts < FEW].sum() < _RARE * counts.sum() and len(counts) <= size_limits.CATEGORIES:
        return False
    sample = column.values.take(np.arange(0, len(column.values), 1 + len(counts) // _SAMPLE))
    return bool(np.median(np.asarray(pc.count_substring_regex(sample, _WORD))) >= _WORDS)


def encode_text(encoder: Encoder, column: Column) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Return the vector and the tokens of each of a column's values. A blank has neither."""
    from fairtune.data.features.pretrained import load_encoder

    loaded, filled = load_encoder(encoder), ~column.blank
    if filled.any() and not text.matches(column.texts, r"\pL").any():
        column.source.warn(f"{column.name!r} should hold text, and has no words.")
    tokens = np.full((len(filled), loaded.length), -1, np.int32)
    tokens[filled] = loaded.tokens(column.spellings(filled))
    if (tokens[:, -1] >= 0).any():
        column.source.warn(
            f"Some texts in {column.name!r} are longer than the "
            f"{text.counted(loaded.length, 'token')} that the encoder reads. It sees their start."
        )
    return loaded.vectors(tokens, f"Encoding {column.name!r}"), tokens
