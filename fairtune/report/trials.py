"""``trials.csv``: a row for each trial of a result."""

import csv
import io
import json

from fairtune.files import csv_text
from fairtune.types import Json


def trials_csv(result: Json) -> str:
    """Return the trials with their validation figures, and then a column for each setting."""
    metric = result["target"]["metric"]
    rows = [
        {
            metric if key == "metric" else key: value
            for key, value in trial.items()
            if key != "params"
        }
        | trial["params"]
        for trial in result["trials"]
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return csv_text(value)
    return json.dumps(value) if isinstance(value, list | dict) else value
