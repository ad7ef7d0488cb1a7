"""A row for each model: ``runs.csv``."""

import pandas as pd

from fairtune.files import csv_text
from fairtune.results.comparison import ComparisonResult


def runs_frame(result: ComparisonResult, dtype: type | None = None) -> pd.DataFrame:
    """Return the runs, with their validation figures as columns such as ``validation_cvm``."""
    rows = [
        run.to_json() | {f"validation_{name}": value for name, value in run.validation.items()}
        for run in result.runs
    ]
    return pd.DataFrame(rows, dtype=dtype).drop(columns="validation")


def runs_csv(result: ComparisonResult) -> str:
    cells = runs_frame(result, object).map(lambda c: csv_text(c) if isinstance(c, str) else c)
    return cells.to_csv(index=False, lineterminator="\n")
