"""Small tables and studies for the tests of the data layer."""

import numpy as np
import pandas as pd

from fairtune.data.dataset import PARTS
from fairtune.data.generated import demo_frame
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.spec import TableOptions, parse_section, study_from_keywords
from fairtune.tables.reading import read_table, table_from_frame

KEYS = {"target": "approved", "favourable": "yes", "sensitive": ["sex"], "limit": 0.05}


def loans(rows=120):
    """Return a table with every kind of column."""
    random = np.random.default_rng(1)
    frame = demo_frame(rows, 1)[["age", "income", "debt_to_income", "home", "sex", "approved"]]
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D")
    return frame.assign(
        balance=random.normal(0, 4000, rows).round(2),
        city=random.choice(["São Paulo", "Zürich, CH", "Leeds"], rows),
        opened=days.strftime("%Y-%m-%d"),
    )


def study(**keys):
    return study_from_keywords(**{**KEYS, **keys})


def prepared(frame, **keys):
    return dataset_from_frame(study(**keys), frame)


def loaded(path, **keys):
    return load_dataset(study(path=path.name, **keys), path.parent)


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def options(**keys):
    return parse_section(TableOptions, keys, source="test")


def read(folder, content, wanted=(), **keys):
    return read_table([saved(folder, content)], options(**keys), wanted)


def column_of(cells, **keys):
    return table_from_frame(pd.DataFrame({"x": cells}), options(**keys)).column("x")


def cells_of(table, name):
    column = table.column(name)
    return [None if code < 0 else column.texts[code].as_py() for code in column.codes]


def in_order(dataset, pick):
    """Return ``pick(rows)`` over all three parts, in the order of the input."""
    positions = np.concatenate([dataset.positions[part] for part in PARTS])
    return np.concatenate([pick(getattr(dataset, part)) for part in PARTS])[np.argsort(positions)]


def warned(dataset, *words):
    return any(all(word in warning for word in words) for warning in dataset.warnings)
