"""Small comparisons on the generated table. Each runs once in a test session."""

import warnings
from functools import cache

from fairtune.api.comparing import compare
from tests.support.studies import LENDING, MLP, table

HOSTILE = "<img src=x onerror=alert(1)>"


def quietly(frame, penalties, **keys):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return compare(frame, penalties, **{"device": "cpu"} | LENDING | MLP | keys)


@cache
def every_method():
    return quietly(table(3000), "all", splits=1, steps=3, epochs=6)


@cache
def ablation():
    """λ against weight decay, with every picture, a λ that diverges and a hostile group name."""
    frame = table(1000).replace({"sex": {"female": HOSTILE}})
    vary = {"weight_decay": [0, 0.01], "lambda": [0.3, 1, 1e38]}
    pictures = {"tsne": True, "landscape": True}
    sgd = {"optimiser": "sgd", "learning_rate": 0.2}  # unlike Adam, it lets a huge λ diverge
    return quietly(frame, "cs,post_eodds", splits=2, vary=vary, **sgd, **pictures)


@cache
def continuous_regression():
    study = {"target": "credit_score", "favourable": None, "metric": "cvm", "limit": 0.05}
    study |= {"sensitive": ["hours_per_week"], "continuous": ["hours_per_week"]}
    frame = table(2000)
    frame["credit_score"] += 8 * frame["hours_per_week"]
    frame["overtime"] = frame["hours_per_week"] + frame["age"] % 5
    return quietly(frame, "cvm,hsic", splits=1, steps=3, **study)
