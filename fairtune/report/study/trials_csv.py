"""``trials.csv``: a row for each trial of a result."""

import csv
import io
import json

from fairtune.files import csv_text
from fairtune.report.study.view import same_trial
from fairtune.results.study import StudyResult, TrialRow
from fairtune.types import Json


def trials_csv(result: StudyResult) -> str:
    """Return the trials with their validation figures, and then a column for each setting."""
    rows = [_row(trial, result) for trial in result.trials]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(csv_text, columns))
    writer.writerows([_cell(row.get(key)) for key in columns] for row in rows)
    return text.getvalue()


def _row(trial: TrialRow, result: StudyResult) -> Json:
    figures = trial.model_dump(by_alias=True, exclude={"params"})
    row = {result.target.metric if key == "metric" else key: one for key, one in figures.items()}
    row["delivered"] = same_trial(trial, result.selected)
    # A plug-in may give a setting the name of one of the other columns.
    return row | {f"params.{key}" if key in row else key: one for key, one in trial.params.items()}


def _cell(value: object) -> object:
    if isinstance(value, str):
        return csv_text(value)
    return json.dumps(value) if isinstance(value, list | dict) else value
