import hashlib
import json
import tomllib

import pytest

import fairtune
from fairtune import InputError
from fairtune.api.studies import Study
from fairtune.data.privacy import shown_url, without_folders
from tests.support.delivered import cli  # noqa: F401
from tests.support.studies import CARD, table, write_study

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SECRETS = ("hunter2", "Ann Other", "Person 17", "Person 18", "4410023")
KEEP = {
    "who": {"not": ["Person 17", "Person 18"]},
    "file_no": {"not": [4410023]},
    "purpose": {"not": ["other"]},
    "age": {"min": 22},
}
BUDGET = {"baseline_trials": 1, "sweep_trials": 3, "constrained_trials": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A study whose table has an absolute path, and a column without a name to be warned of."""
    (folder := tmp_path_factory.mktemp("home") / "Ann Other").mkdir()
    frame = table(3000).assign(who=[f"Person {row}" for row in range(3000)])
    frame = frame.assign(file_no=frame.index + 4410000, **{"": 1})
    content = frame.to_csv(index=False).encode()
    return write_study(
        folder,
        frame,
        model=CARD,
        path=str(folder / "table.csv"),
        url="https://ann:hunter2@files.invalid/loans/table.csv?signature=hunter2",
        sha256=hashlib.sha256(content).hexdigest(),
        keep=KEEP,
        drop=["who", "file_no"],
        **BUDGET,
    )


@pytest.fixture(scope="module")
def result(study):
    return Study.from_file(study).run(f"sqlite:///{study.parent}/f.db", workers=1, device="cpu")


def assert_no_secrets(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    assert not [(path.name, one) for path in files for one in SECRETS if one in path.read_text()]


def test_a_study_and_its_model_pass_on_no_secret(result, tmp_path):
    result.model.export(result.save(tmp_path) / "points.csv", "points")
    assert_no_secrets(tmp_path)
    assert any(" of table.csv has no name" in warning for warning in result["warnings"])
    data = tomllib.loads(result["record"]["study_file"])["data"]
    assert data["path"] == ["table.csv"]
    assert data["url"] == ["https://files.invalid/loans/table.csv?***"]
    withheld = {"who": ["all but 2 withheld values"], "file_no": ["all but 1 withheld value"]}
    assert data["keep"] == KEEP | withheld


def test_the_recorded_study_does_not_run_on_other_rows(result, study):
    (again := study.with_name("again.toml")).write_text(result["record"]["study_file"])
    with pytest.raises(InputError, match="withheld value"):
        Study.from_file(again)


def test_no_other_result_passes_on_a_secret(result, study, cli, tmp_path):
    data = study.with_name("table.csv")
    fairtune.audit(data, study=study, decision="approved", favourable="yes").save(tmp_path)
    fairtune.explain(result.model, data).save(tmp_path)
    fairtune.compare(study, ["cs"], splits=1, lambdas=[1]).save(tmp_path)
    for month in ("1", "2"):
        (study.parent / month).mkdir()
        (study.parent / month / "table.csv").write_bytes(data.read_bytes())
    months = [study.parent / month / "table.csv" for month in ("1", "2")]
    fairtune.monitor(result.model, months).save(tmp_path)
    model = result.model.save(tmp_path / "model")
    for command in (["check", study], ["predict", model, data, "-o", tmp_path / "scored.csv"]):
        printed = cli(*command, "--json").stdout
        assert json.loads(printed)["warnings"]
        (tmp_path / f"{command[0]}.json").write_text(printed)
    assert_no_secrets(tmp_path)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://host/data/loans_2024-01-31.csv", "https://host/data/loans_2024-01-31.csv"),
        ("https://token@host:8080/a.csv#key", "https://host:8080/a.csv?***"),
        ("https://ann:p@ss@host/a.csv", "https://host/a.csv"),
        ("https://ann:p/ss@host/a.csv", "https://***"),
        ("https://ann:p?ss@host/a.csv", "https://***"),
        ("https://host/s/k3Jd8sLq0Zx7Vb2n/a.csv", "https://host/s/***/a.csv"),
    ],
)
def test_a_url_keeps_only_what_is_no_credential(url, shown):
    assert shown_url(url) == shown


@pytest.mark.parametrize(
    ("sentence", "shown"),
    [
        ("/home/a.other/My Data/t.csv, line 3 has 1/2/24.", "t.csv, line 3 has 1/2/24."),
        ("See /a/one.csv and /b/two.csv.", "See one.csv and two.csv."),
        (r"Column 2 of C:\Users\Ann Other\t.csv", "Column 2 of t.csv"),
        ("data/t.csv has 'n/a', 3 / 4 and https://host/a/b", None),
    ],
)
def test_only_the_folders_leave_a_sentence(sentence, shown):
    assert without_folders(sentence) == (shown or sentence)
