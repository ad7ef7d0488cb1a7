"""From a graph's raw columns to what ``Features`` holds."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from onnx import TensorProto

from fairtune.data.dataset import Features
from fairtune.data.features.encoding import encode_frame
from fairtune.data.schema import Schema, Special, components
from fairtune.models.graph import ML, Encoded, Graph
from fairtune.spec.section import name_key
from fairtune.tables import text

OUTPUTS = ("score", "selected")
#: Each of these may stand for another in a column of two answers.
_ANSWERS = ("true", "false", "yes", "no", "1", "0")


def input_names(schema: Schema) -> dict[str, str]:
    """Return each column's input. ONNX lets none have the name of an output."""
    names = {}
    for column in schema.columns:
        name = column
        while name in OUTPUTS or (name != column and name in schema.columns):
            name = f"input_{name}"
        names[column] = name
    return names


def read_as_predict(schema: Schema, columns: Mapping[str, Collection[object]]) -> Features:
    """Encode some of a model's columns as ``predict`` would. Dates are given as days."""
    special = {name: one for name, one in schema.special.items() if name in columns}
    names = {*columns, *(one.companion for one in special.values())}
    vectors = {name: size for name, size in schema.vectors.items() if name in columns}
    part = replace(
        schema,
        numeric=(*(name for name in schema.own_numbers if name in columns), *components(vectors)),
        vectors=vectors,
        categorical={name: known for name, known in schema.categorical.items() if name in names},
        dates={},
        special=special,
    )
    return encode_frame(part, pd.DataFrame(columns), decimal=schema.options.decimal)[0]


def _named_in_settings(schema: Schema, column: str) -> list[str]:
    """Return the values of a column that the study's ``missing`` and ``recode`` name."""
    missing, recode = schema.options.missing, schema.options.recode
    by_column = missing if isinstance(missing, dict) else {column: missing}
    return [
        text.spell(value)
        for name, values in (*by_column.items(), *recode.items())
        if name_key(name) == name_key(column)
        for value in values
    ]


def special_numbers(schema: Schema, column: str) -> list[float]:
    """Return the numbers that stand for another, or for none, such as -999."""
    numbers = []
    for spelt in () if column in schema.dates else _named_in_settings(schema, column):
        with suppress(ValueError):
            numbers.append(float(spelt))
    return numbers


def spellings(schema: Schema, column: str) -> list[str]:
    """Return the texts that the graph knows in a category column, in their usual cases."""
    known = [*schema.categorical[column], *_named_in_settings(schema, column), *_ANSWERS]
    cases = (case(one) for one in known for case in (str.lower, str.upper, str.title))
    floats = (f"{one}.0" for one in known if one.removeprefix("-").isdecimal())
    return list(dict.fromkeys([*known, *cases, *floats]))


def _number(graph: Graph, schema: Schema, column: str, raw: str) -> str:
    value = raw
    if column not in schema.vectors and (special := special_numbers(schema, column)):
        plain = replace(schema, categorical={}, special={})
        meanings = read_as_predict(plain, {column: special}).numbers[:, 0]
        for number, meaning in zip(special, meanings.tolist(), strict=True):
            value = graph.op("Where", graph.op("Equal", raw, number), meaning, value)
    is_infinite = graph.op("Greater", graph.op("Abs", value), float(np.finfo(np.float32).max))
    return graph.rounded(graph.op("Where", is_infinite, np.nan, value))


def _code(graph: Graph, schema: Schema, column: str, raw: str) -> str:
    keys = ["", *filter(None, spellings(schema, column))]
    codes = read_as_predict(schema, {column: keys}).codes[:, 0].tolist()
    return graph.op(
        "LabelEncoder", raw, domain=ML, keys_strings=keys, values_int64s=codes, default_int64=-1
    )


def _with_companion(graph: Graph, special: Special, number: str) -> tuple[str, str]:
    """Return a number without its special codes, and its companion."""
    value = number if special.typical is None else graph.filled(number, special.typical)
    place: str | float = 0.0
    for index, code in enumerate(special.codes, 1):
        has_code = graph.op("Equal", number, float(np.float32(code)))
        value = graph.op("Where", has_code, np.nan, value)
        place = graph.op("Where", has_code, float(index), place)
    return value, graph.op("Cast", place, to=TensorProto.INT64)


def encoded(graph: Graph, schema: Schema) -> Encoded:
    names = input_names(schema)
    numbers = {
        column: _number(graph, schema, column, names[column]) for column in schema.own_numbers
    }
    codes = [_code(graph, schema, column, names[column]) for column in schema.own_categories]
    for column, special in schema.special.items():
        numbers[column], companion = _with_companion(graph, special, numbers[column])
        codes.append(companion)
    every = list(numbers.values())
    for column, size in schema.vectors.items():
        vector = _number(graph, schema, column, names[column])
        every += [graph.columns(vector, np.array([index])) for index in range(size)]
    return Encoded(every, codes)
