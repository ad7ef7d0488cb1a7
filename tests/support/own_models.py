"""Models as a user would write them, for the generated table."""

import os
import time
from pathlib import Path

import torch
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

from fairtune import Setting, TorchFamily, TorchModel

NUMBERS = ["age", "hours_per_week", "income", "credit_score"]


def pipeline(last=None):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    return make_pipeline(encoder, LogisticRegression() if last is None else last)


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("moments", torch.ones(2, len(NUMBERS)))
        self.layer = nn.Linear(len(NUMBERS), 1)

    def forward(self, numbers):
        return self.layer(((numbers - self.moments[0]) / self.moments[1]).nan_to_num())[:, 0]


def tensor(frame):
    return torch.tensor(frame[NUMBERS].to_numpy("float32"))


def build(trial):
    return Line()


def fit(module, trial, frame, y, penalty):
    rate, inputs = trial.suggest_float("rate", 0.3, 0.6), tensor(frame)
    module.moments[:] = torch.tensor(frame[NUMBERS].agg(["mean", "std"]).to_numpy())
    for epoch in range(3):
        for rows in torch.randperm(len(frame)).split(200):
            own = module(inputs[rows])
            loss = nn.functional.binary_cross_entropy_with_logits(
                own, torch.tensor(y)[rows].float()
            )
            module.zero_grad()
            (loss + penalty(own, rows)).backward()
            for weight in module.parameters():
                weight.data -= rate * weight.grad
        trial.report(loss.item(), epoch)
        assert not trial.should_prune()
    if stalled := os.environ.get("STALLED"):
        Path(stalled).touch()
        time.sleep(600)


def margins(module, frame):
    return module(tensor(frame))


class Embedded(nn.Module):
    def __init__(self, params, inputs):
        super().__init__()
        self.scale = nn.BatchNorm1d(inputs.numbers)
        self.tables = nn.ModuleList(
            nn.Embedding(size, params["width"]) for size in inputs.categories
        )
        self.head = nn.Linear(inputs.numbers + params["width"] * len(inputs.categories), 1)

    def forward(self, numbers, codes):
        embedded = [table(column) for table, column in zip(self.tables, codes.T, strict=True)]
        return self.head(torch.cat([self.scale(numbers), *embedded], dim=1))


logistic = pipeline()
looped = TorchModel(build, fit, margins)
embedded = TorchFamily(
    Embedded,
    {
        "width": Setting(2),
        "epochs": Setting(12),
        "learning_rate": Setting(0.03),
        "correction_rounds": Setting(8),
        "correction_rate": Setting(0.01),
    },
    inputs="raw",
)
