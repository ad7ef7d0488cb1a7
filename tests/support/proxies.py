"""A table on which parity tempts a model to turn an effect round."""

import numpy as np
import pandas as pd


def proxy_table(rows=8000):
    """Debt raises the risk a little, and is the only sign of a group that wealth holds back."""
    random = np.random.default_rng(0)
    behind = random.random(rows) < 0.4
    frame = pd.DataFrame({"sex": np.where(behind, "f", "m"), "debt": random.normal(1.5 * behind)})
    frame = frame.assign(wealth=random.normal(-0.7 * behind), skill=random.normal(size=rows))
    merit = 2 * frame.wealth + frame.skill - 0.4 * frame.debt + random.logistic(size=rows)
    return frame.assign(approved=np.where(merit > -0.5, "yes", "no"))


def scores_by_debt(model):
    """Return (values, rows): some rows' scores as their debt rises through its usual range."""
    rows = proxy_table()[:200]
    return np.array([model.scores(rows.assign(debt=debt)) for debt in np.linspace(-1.5, 2.5, 9)])
