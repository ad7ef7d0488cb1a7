"""A comparison as CSV, and in words and a table for the terminal."""

import statistics

import pandas as pd

from fairtune.files import csv_text
from fairtune.report.compare.reading import Reading, change, figure, mean, short
from fairtune.report.numbers import MINUS, exact, plural
from fairtune.report.terms import METRIC_TERMS
from fairtune.types import Json


def flat_runs(result: Json) -> list[Json]:
    """Return the runs, with their validation figures as columns such as ``validation_cvm``."""
    return [
        {key: value for key, value in run.items() if key != "validation"}
        | {f"validation_{name}": value for name, value in run["validation"].items()}
        for run in result["runs"]
    ]


def runs_csv(result: Json) -> str:
    cells = pd.DataFrame(flat_runs(result), dtype=object)
    return cells.map(lambda c: csv_text(c) if isinstance(c, str) else c).to_csv(
        index=False, lineterminator="\n"
    )


def plain_table(result: Json) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the main table, narrow enough for a terminal."""
    reading = Reading(result)
    main = [reading.utility, reading.metric]
    rows = []
    for row in result["table"]:
        strength = statistics.median_low(row["lambdas"] or [0])
        cells = [
            row["method"],
            f"{strength:g}" if strength else "" if row["splits"] else "no model",
        ]
        for name in (*main, reading.second):
            found = row["figures"].get(name, {})
            limit = reading.target.limit if name == reading.metric else None
            spread = "" if found.get("sd") is None else f"±{figure(name, found['sd'])}"
            cells.append(figure(name, found["mean"], limit) + spread if found else "")
            if name in main:
                is_baseline = reading.methods[row["method"]]["penalty"] == "none"
                cells.append("" if is_baseline else change(found.get("change")))
        cells.append(f"{row['within_limit']}/{row['splits']}")
        rows.append([cell.replace(MINUS, "-") for cell in cells])
    return ["method", "lambda", main[0], "", main[1], "", reading.second, "held"], rows


def choice_rule(reading: Reading) -> str:
    metric, utility = reading.metric, short(reading.utility)
    return (
        f"In each split, λ is chosen on validation: the model with the best {utility} among those "
        f"whose {short(metric)} is {METRIC_TERMS[metric].at_most} {exact(reading.target.limit)} "
        "there, or else the fairest. A collapsed model is never chosen."
    )


def table_note(result: Json) -> str:
    """Return what the terminal's table shows."""
    splits = result["splits"]
    what = f"mean ± sd and median λ over {splits} splits" if splits > 1 else "figures of one split"
    return (
        f"Holdout {what}, and the change from no penalty. {choice_rule(Reading(result))} “Held” "
        "counts the holdouts within the limit. These are estimates; `fairtune run` can confirm."
    )


def findings(reading: Reading) -> list[str]:
    """Return the table's message in a few sentences."""
    utility, metric, rows = reading.utility, reading.metric, reading.result["table"]

    def figures(row: Json) -> str:
        gap = figure(metric, mean(row, metric), reading.target.limit)
        return f"{short(utility)} {figure(utility, mean(row, utility))} and {short(metric)} {gap}"

    baseline = next((row for row in rows if row["splits"]), rows[0])
    sentences = [f"{reading.name(baseline['method'])}: {figures(baseline)}."]
    rivals = [
        row
        for row in rows
        if row["method"] in reading.penalised
        and row["splits"] == reading.result["splits"]
        and None not in (mean(row, metric), mean(row, reading.result["utility"]))
    ]
    where = "On average over the holdouts" if reading.result["splits"] > 1 else "On the holdout"
    if within := [row for row in rivals if reading.target.allows(mean(row, metric))]:
        best = max(within, key=lambda row: mean(row, reading.result["utility"]) or 0.0)
        count = f"{len(within)} of {plural(len(reading.penalised), 'penalised method')}"
        sentences.append(
            f"{where}, {count} stayed within the limit, and the most useful "
            f"was {reading.name(best['method'])}: {figures(best)}."
        )
    elif rivals:
        best = min(rivals, key=lambda row: reading.target.gap(mean(row, metric) or 0.0))
        sentences.append(
            f"{where}, no penalised method stayed within the limit. The "
            f"nearest was {reading.name(best['method'])}: {figures(best)}."
        )
    return sentences


def failure_lines(result: Json) -> list[str]:
    """Return a sentence for each model, or picture of one, that is missing."""
    return [
        f"{'No pictures' if failure['stage'] == 'pictures' else 'No row'} for {failure['method']} "
        f"at λ = {failure['lambda']:g} in split {failure['split']}. {failure['error']}"
        for failure in result["failures"]
    ]
