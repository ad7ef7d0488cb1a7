import subprocess
import sys

import pytest

from fairtune import InputError, plugins
from fairtune.penalties import Options, registry
from tests.penalties.samples import biased, build


def test_names_and_traits_need_neither_torch_nor_numpy():
    script = (
        "import sys; from fairtune.penalties import Options, registry;"
        "[registry.find(name + '+cs').traits(Options()) for name in registry.names()];"
        "sys.exit(bool({'torch', 'numpy'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("name", ["cs+0.5*kl", " cs + 5e-1 * kl ", "0.05e+1*kl+cs"])
def test_a_sum_weighs_its_terms(name):
    batch = biased(50)
    expected = build("cs")(batch) + 0.5 * build("kl")(batch)
    assert registry.find(name).build(Options())(batch).item() == pytest.approx(expected.item())


def test_a_sum_needs_what_any_term_needs():
    kind = registry.find("cvm+2*eo")
    traits = kind.traits(Options())
    assert kind.title == "Cramér–von Mises + 2 × Equal-opportunity gap"
    assert (traits.order, traits.smoothing) == (1, "epsilon")
    assert traits.needs_labels
    assert not traits.takes_continuous


@pytest.mark.parametrize("name", ["", "cs+", "-1*cs", "0*cs", "nan*cs", "cs*2", "2*3*cs"])
def test_an_unreadable_sum_shows_an_example(name):
    with pytest.raises(InputError, match=r"such as 'cs\+0.5\*kl'"):
        registry.find(name)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match=r"no penalty 'hisc'\. Did you mean 'hsic'"):
        registry.find("cs+hisc")


def test_requirements_are_the_names_that_are_not_built_in():
    assert registry.requirements("cs+kl") == ()
    assert registry.requirements("cs+2*theirs") == ("penalties:theirs",)


@pytest.fixture
def outside_package(tmp_path, monkeypatch):
    (tmp_path / "outside_penalty.py").write_text(
        "from fairtune.penalties import PenaltyKind\n"
        "KIND = PenaltyKind('Mean', lambda options: lambda batch: batch.scores.mean())\n"
    )
    record = tmp_path / "outside_penalty-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: outside-penalty\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[fairtune.penalties]\nmean = outside_penalty:KIND\ncs = outside_penalty:KIND\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    plugins.offered.cache_clear()
    yield
    plugins.offered.cache_clear()


@pytest.mark.usefixtures("outside_package")
def test_an_installed_package_adds_a_penalty_but_replaces_none():
    batch = biased(10)
    assert registry.names()[-1] == "mean"
    assert registry.find("2*mean").build(Options())(batch) == 2 * batch.scores.mean()
    assert registry.find("cs").title == "Cauchy–Schwarz"
