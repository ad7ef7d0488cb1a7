"""The study files of the papers' experiments."""

import shlex

import pytest
from PIL import Image

from fairtune.api.comparing import PreparedComparison, compare
from fairtune.api.studies import Study
from fairtune.spec import load_study
from fairtune.training.search_space import check_hyperparameters
from tests.support import ROOT, SHARED_DATA, needs_shared

STUDIES = ROOT / "studies"
FILES = sorted([*STUDIES.glob("cs-*.toml"), *STUDIES.glob("cvm-*.toml")])
TABULAR = [path for path in FILES if "celeba" not in path.stem]
#: As the Cauchy–Schwarz paper's Table 4 gives them.
PAPERS_ROWS = {"cs-adult-sex": 45_222, "cs-compas-sex": 6_172, "cs-compas-race": 6_172}


@pytest.fixture(autouse=True)
def _shared_data(monkeypatch, _no_ambient_settings):
    monkeypatch.setenv("FAIRTUNE_DATA", str(SHARED_DATA))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_parses_and_gives_its_own_command(path):
    check_hyperparameters(load_study(path), 1000)
    command = next(line for line in path.read_text("utf-8").splitlines() if "   fairtune" in line)
    assert shlex.split(command[1:])[:3] == ["fairtune", "compare", f"studies/{path.name}"]
    assert path.stem in (ROOT / "docs" / "papers.md").read_text("utf-8")


@needs_shared
@pytest.mark.parametrize("path", TABULAR, ids=lambda path: path.stem)
def test_each_passes_the_checks_of_a_run(path):
    assert Study.from_file(path).name == path.stem


@needs_shared
@pytest.mark.parametrize(("name", "rows"), PAPERS_ROWS.items())
def test_the_filters_leave_the_papers_rows(name, rows):
    job = PreparedComparison.of(STUDIES / f"{name}.toml", "all", splits=1).job
    assert f'"rows": {rows},'.encode() in job.blobs["about.json"]


@needs_shared
@pytest.mark.parametrize(
    ("name", "lambdas", "accuracy", "gap"),
    [("adult", [5, 10], 0.8331, 0.0242), ("cvm-adult-education", [12], 0.8213, 0.321)],
)
def test_some_model_does_as_well_as_the_papers_row(name, lambdas, accuracy, gap):
    penalty = "cvm" if "cvm" in name else "cs"
    runs = compare(STUDIES / f"{name}.toml", penalty, splits=1, lambdas=lambdas, device="cpu").runs
    assert ((runs["accuracy"] >= accuracy) & (runs["dp_gap"] <= gap)).any()


def test_the_celeba_file_compares_on_a_folder_of_that_shape(tmp_path, monkeypatch):
    (folder := tmp_path / "celeba").mkdir()
    lines = ["file,Attractive,Male,Young"]
    for row in range(60):
        Image.new("RGB", (10, 12), (200 * (row % 2), row, 0)).save(folder / f"{row}.png")
        lines.append(f"{row}.png,{(-1) ** row},{(-1) ** (row // 2)},{(-1) ** (row // 4)}")
    (folder / "attributes.csv").write_text("\n".join(lines))
    monkeypatch.setenv("FAIRTUNE_DATA", str(tmp_path))
    small = {"width": 2, "epochs": 1, "splits": 1, "lambdas": [1], "device": "cpu"}
    result = compare(STUDIES / "cs-celeba-sex.toml", **small)
    assert result["data"]["features"] == {"file": "image"}
    assert [run["penalty"] for run in result["runs"]] == ["none", "cs"]
