"""What the manual says of the penalties, held against the code."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fairtune import penalties
from fairtune.penalties import Options, registry
from tests.penalties.samples import biased

PAGE = (Path(__file__).parents[2] / "docs" / "penalties.md").read_text(encoding="utf-8")
NEEDS = {
    "labels": "needs_labels",
    "a network": "needs_hidden",
    "probabilities": "needs_probabilities",
}


def table(header):
    lines = PAGE[PAGE.index(header) :].partition("\n\n")[0].splitlines()[2:]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


@pytest.fixture(scope="module")
def examples():
    scope = {}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(example, scope)
    return scope


def test_the_example_plug_in_is_a_weighted_covariance_of_the_rows_that_take_part(examples):
    batch = biased(100)
    batch = replace(batch, sensitive=batch.sensitive - 1, weights=torch.linspace(0.1, 3, 100))
    kept = batch.sensitive >= 0
    scores, groups, weights = (
        column[kept].detach().numpy() for column in (batch.scores, batch.sensitive, batch.weights)
    )
    expected = abs(np.cov(scores, groups == 0, aweights=weights, bias=True)[0, 1])
    assert examples["COVARIANCE"].build(Options())(batch).item() == pytest.approx(expected)


def test_the_table_of_penalties_states_each_one_s_traits():
    rows = {name.strip("`"): row for name, *row in table("| Name | Measures |")}
    assert list(rows) == [name for name in registry.names() if not registry.requirements(name)]
    for name, (_, order, continuous, needs) in rows.items():
        traits = registry.find(name).traits
        plain, variant = traits(Options()), traits(Options(form="joint", power="absolute"))
        assert order.split(", or ") == list(dict.fromkeys(f"{t.order:g}" for t in (plain, variant)))
        assert plain.takes_continuous == (continuous == "yes"), name
        assert variant.takes_continuous == bool(continuous), name
        assert needs == ", ".join(word for word, trait in NEEDS.items() if getattr(plain, trait))


def test_the_table_of_functions_states_their_arguments_and_defaults():
    rows = table("| Function | Returns |")
    assert len(rows) == 3
    for call, _, keywords in rows:
        name, _, written = call.strip("`").partition("(")
        stated = inspect.signature(eval(f"lambda {written[:-1]}: None")).parameters.values()
        actual = inspect.signature(getattr(penalties, name)).parameters.values()
        positional = [(p.name, p.default) for p in actual if p.kind is not p.KEYWORD_ONLY]
        assert [(p.name, p.default) for p in stated] == positional
        assert re.findall(r"`(\w+)", keywords) == [p.name for p in actual][len(positional) :]
