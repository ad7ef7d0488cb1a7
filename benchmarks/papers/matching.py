"""A method's figures at a given gap: λ is refined until two models lie on either side of it."""

import math

import numpy as np

from fairtune.comparison.design import NONE, Method
from fairtune.training.lambda_search import step_between

#: Two models are near enough to interpolate if their λ are within this factor.
NEAR = 3.0
#: A model is near enough alone if its gap is within this share of the wanted one.
CLOSE = 0.1


def _signed(figures, plain, metric):
    """Return a model's gap: negative if two groups changed sides, and 0 if it diverged."""
    if figures is None:
        return 0.0
    turned = len(plain["signs"]) == 2 and np.dot(figures["signs"], plain["signs"]) < 0
    return -figures[metric] if turned and metric == "dp_gap" else figures[metric]


def _between(first, second, share):
    return {
        key: value + share * (second[key] - value)
        for key, value in first.items()
        if isinstance(value, float) and second[key] is not None
    }


def at_gap(split, method, metric, gap, start=None):
    """Return the figures at ``gap``, or the fairest model's if none reaches it.

    ``start`` is the λ that the other splits found.
    """
    plain = split.figures(Method(NONE, {}))
    top = plain[metric]
    if top <= gap:
        return plain
    strength, order = (start, 2.0) if start else split.first_strength(method, gap / top)
    tried, weak, strong = [], plain, None
    for _ in range(4 if start else 8):
        strength = float(f"{strength:.2g}")
        figures = split.figures(method, strength)
        tried += [figures] if figures else []
        left = _signed(figures, plain, metric)
        if abs(left - gap) <= CLOSE * gap and len(tried) == 1:
            break
        if left > gap:
            weak = figures
        else:
            strong = strength, figures
        if strong and weak is not plain:
            if strong[0] <= NEAR * weak["lambda"]:
                break
            strength = math.sqrt(strong[0] * weak["lambda"])
        else:
            step = step_between(order, left / top, gap / top)
            size = np.clip(max(step, 1 / step), 1.8, NEAR if start else 10)
            strength = strength * size if left > gap else strength / size
    if strong and strong[1] and (weak is not plain or len(tried) > 1):
        high, low = (_signed(one, plain, metric) for one in (weak, strong[1]))
        return _between(weak, strong[1], (high - gap) / (high - low)) | {metric: gap}
    return min([plain, *tried], key=lambda one: abs(one[metric] - gap))
