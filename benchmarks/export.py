"""Each family's ONNX file against ``predict``, with nothing installed but onnxruntime and numpy.

``python -m benchmarks.export``
"""

import subprocess
import sys
import tempfile
import venv
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fairtune
from fairtune.data.generated import demo_frame

ROWS = 50_000
FIRST_FORMAT = Path(__file__).parents[1] / "tests/compatibility/format-1"
STUDY = {"sensitive": "sex", "limit": 0.1, "baseline_trials": 1, "constrained_trials": 1}
TASKS = {
    "": {"target": "approved", "favourable": "yes", "drop": "today", "calibrate": True},
    ", regression in dollars": {"target": "income", "drop": ["approved", "today"]},
    ", from an incumbent": {
        "target": "approved",
        "favourable": "yes",
        "incumbent": "today",
        "start_from": "incumbent",
    },
}
SCORE = """
import numpy as np, onnxruntime

session, rows = onnxruntime.InferenceSession("model.onnx"), np.load("rows.npz")
inputs = {column.name: rows[column.name][:, None] for column in session.get_inputs()}
np.savez("answers.npz", *session.run(["score", "selected"], inputs))
"""


def table(rows: int, seed: int) -> pd.DataFrame:
    frame, random = demo_frame(rows, seed), np.random.default_rng(seed)
    branch = random.integers(0, 60, rows) + 30 * (frame["credit_score"] > 680)
    today = 1 / (1 + np.exp((680 - frame["credit_score"]) / 50))
    return frame.assign(branch=[f"b{one}" for one in branch], today=today)


def new_rows() -> pd.DataFrame:
    """A twentieth of each column is blank, and as much of each category column is unseen."""
    frame, random = table(ROWS, 1), np.random.default_rng(2)
    for name in frame:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = frame[name].mask(random.random(ROWS) < 0.05, "unseen")
        frame[name] = frame[name].mask(random.random(ROWS) < 0.05)
    return frame


def models():
    for family in ("trees", "mlp"):
        yield f"{family}, first format", fairtune.load(FIRST_FORMAT / family)
    for family in ("trees", "scorecard", "mlp"):
        for task, keys in TASKS.items():
            found = fairtune.tune(table(6000, 0), family=family, sweep_trials=3, **STUDY, **keys)
            yield family + task, found.model


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    frame = new_rows()
    with tempfile.TemporaryDirectory() as scratch:
        folder, python = Path(scratch), f"{scratch}/env/bin/python"
        venv.create(folder / "env")
        install = ["-m", "pip", "--python", python, "install", "-q", "onnxruntime", "numpy"]
        subprocess.run([sys.executable, *install], check=True)
        numbers = frame.select_dtypes("number")
        texts = frame.drop(columns=numbers.columns).fillna("")
        columns = {name: numbers[name].to_numpy(float) for name in numbers}
        np.savez(folder / "rows.npz", **columns, **{n: np.array(list(texts[n])) for n in texts})
        print("| model | largest difference | decisions that differ |\n| --- | ---: | ---: |")
        for name, model in models():
            model.export(folder / "model.onnx")
            subprocess.run([python, "-I", "-c", SCORE], cwd=folder, check=True)
            scores, selected = np.load(folder / "answers.npz").values()
            expected = model.scores(frame)
            differing = (selected != (expected > model.threshold)).sum()
            print(f"| {name} | {np.abs(scores - expected).max():.0e} | {differing} |", flush=True)
