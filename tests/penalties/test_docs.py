import re
from pathlib import Path

from fairtune.penalties import Options, registry
from tests.penalties.samples import biased

PAGE = (Path(__file__).parents[2] / "docs" / "penalties.md").read_text(encoding="utf-8")


def test_the_examples_run():
    scope = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, scope)
    assert scope["logits"].grad.any()
    assert scope["COVARIANCE"].build(Options())(biased(100)) > 0.01


def test_every_built_in_penalty_is_listed():
    built_in = [name for name in registry.names() if not registry.requirements(name)]
    assert [name for name in built_in if f"\n| `{name}` |" not in PAGE] == []
