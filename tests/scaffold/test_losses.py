import numpy as np
import pandas as pd
import pytest

from fairtune import InputError
from fairtune.api.study_files import init

ROWS, random = 600, np.random.default_rng(0)
COUNTS = random.poisson(0.3, ROWS)


def written(tmp_path, target, values, **columns):
    people = {"sex": random.choice(["f", "m"], ROWS), "power": random.normal(size=ROWS)}
    pd.DataFrame({target: values, **people, **columns}).to_csv(tmp_path / "t.csv", index=False)
    keys = {"target": target, "sensitive": "sex", "output": tmp_path / "t.toml"}
    return init(tmp_path / "t.csv", **keys).spec


@pytest.mark.parametrize(
    ("values", "column", "loss", "exposure"),
    [
        (COUNTS, "Exposure", "poisson", "Exposure"),
        (random.gamma(COUNTS, 900).round(), "policy_years", "tweedie", "policy_years"),
        (random.poisson(1.4, ROWS), "experience", "poisson", None),
        (random.gamma(5, 900, ROWS), "exposure", None, None),
    ],
)
def test_init_recognises_the_loss_and_the_exposure(values, column, loss, exposure, tmp_path):
    spec = written(tmp_path, "y", values, **{column: random.uniform(0.1, 1, ROWS)})
    assert (spec.model.loss, spec.data.exposure) == (loss, exposure)


@pytest.mark.parametrize(("name", "values"), [("claim", COUNTS > 0), ("grade", COUNTS.clip(0, 2))])
def test_labels_are_not_taken_for_counts(name, values, tmp_path):
    with pytest.raises(InputError, match="looks like labels"):
        written(tmp_path, name, values * 1)
