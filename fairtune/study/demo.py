"""The study that ``fairtune demo`` runs, on generated data."""

from fairtune.data.generated import demo_frame

STUDY_FILE = "demo.toml"
_ROWS = 30_000
_STUDY = """\
# A study on GENERATED data: no row of applicants.csv describes a real person.
name = "demo"

[data]
path = "applicants.csv"
target = "approved"
favourable = "yes"
sensitive = ["sex"]

[fairness]
metric = "dp_gap"
limit = 0.05
"""


def files() -> dict[str, bytes]:
    table = demo_frame(_ROWS, 0).to_csv(index=False)
    return {"applicants.csv": table.encode(), STUDY_FILE: _STUDY.encode()}
