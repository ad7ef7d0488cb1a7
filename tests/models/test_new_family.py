"""A new family is one file, such as this one, and one line in the registry."""

import json
from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
import pytest

import fairtune
from fairtune.models import registry
from fairtune.models.protocol import Family, Snapshots, Trained
from fairtune.models.space import Setting
from tests.support.studies import SHORT, run_study, table

NUMBERS = ["age", "income"]


@dataclass
class Line:
    centre: np.ndarray
    #: For each number, and last the intercept.
    weights: np.ndarray

    def design(self, features):
        return np.c_[np.nan_to_num(features.numbers - self.centre), np.ones(len(features))]

    def margins(self, features):
        return self.design(features) @ self.weights

    def contributions(self, features):
        return (self.design(features) * self.weights)[:, :-1]

    def files(self):
        return {"line.json": json.dumps([self.centre.tolist(), self.weights.tolist()]).encode()}


class Newton:
    def __init__(self, line, train, watched):
        self.lines, self.design = [line], np.vstack([line.design(train), line.design(watched)])

    def propose(self, gradient, hessian):
        train = self.design[: len(gradient)]
        self.step = -np.linalg.solve(train.T * hessian @ train, gradient @ train)
        return self.design @ self.step

    def accept(self, share):
        last = self.lines[-1]
        self.lines.append(replace(last, weights=last.weights + share * self.step))

    def checkpoints(self):
        return Snapshots(self.lines[1:])


@dataclass
class LineTrainer:
    problem: object

    def fit(self, config):
        train = self.problem.train.features
        centre = np.nanmean(train.numbers, axis=0, dtype=float)
        newton = Newton(Line(centre, np.zeros(len(centre) + 1)), train, train.take(slice(0)))
        for _ in range(6):
            newton.propose(*self.problem.task_derivatives(newton.lines[-1].margins(train)))
            newton.accept(1.0)
        return Trained(newton.lines[-1])

    def learner(self, config):
        return Newton(config.baseline, self.problem.train.features, config.watched)


class Lines(Family):
    title = "straight line"

    def space(self, rows):
        return {"correction_rounds": Setting(10), "aside": Setting(False)}

    def trainer(self, problem, device):
        return LineTrainer(problem)

    def load(self, files, params, schema):
        return Line(*map(np.array, json.loads(files["line.json"])))

    def export(self, graph, scorer, schema, features):
        centred = graph.op("Sub", graph.op("Concat", *features.numbers, axis=1), scorer.centre)
        product = graph.op("MatMul", graph.filled(centred, 0.0), scorer.weights[:-1, None])
        return graph.op("Add", product, scorer.weights[-1])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_new_family_is_searched_reported_saved_and_exported(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.BUILT_IN, "line", Lines())
    frame = table(3000)
    result = run_study(frame, model={"family": "line"}, features=NUMBERS, **SHORT)
    assert {trial["state"] for trial in result["trials"]} == {"COMPLETE"}
    before, after = (result[name]["validation"]["dp_gap"] for name in ("baseline", "selected"))
    assert result["selected"]["lambda"] > 0
    assert after < 0.8 * before
    assert "straight line" in (result.save(tmp_path / "out") / "report.html").read_text()

    model = fairtune.load(tmp_path / "out")
    reasons = model.predict_frame(frame, reasons=1, reason_values=True)
    assert "low" in set(reasons["reason_1_direction"][reasons["reason_1"] == "income"])
    session = onnxruntime.InferenceSession(model.export(tmp_path / "line.onnx"))
    inputs = {name: frame[[name]].to_numpy(float) for name in NUMBERS}
    assert session.run(["score"], inputs)[0] == pytest.approx(model.scores(frame))
