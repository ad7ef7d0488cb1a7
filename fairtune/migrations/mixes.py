"""The alternatives of a study of release 0.2, each a mix of the baseline and one trial's model."""

import copy
from dataclasses import replace
from itertools import zip_longest
from typing import Any


def mixed(baseline: Any, end: Any, mix: float) -> Any:
    """Return the scorer ``mix`` of the way from a baseline to the run that continued from it.

    ``models`` imports this package, so a scorer is known here by its attributes and not its class.
    """
    if hasattr(end, "correction"):
        start = getattr(baseline, "correction", baseline)
        return replace(end, correction=mixed(start, end.correction, mix))
    if hasattr(end, "network"):
        return _networks(baseline, end, mix)
    return (_scorecards if hasattr(end, "knots") else _forests)(baseline, end, mix)


def _forests(first: Any, last: Any, mix: float) -> Any:
    pairs = zip_longest(first.weights, last.weights, fillvalue=0.0)
    return replace(last, weights=[start + mix * (end - start) for start, end in pairs])


def _scorecards(first: Any, last: Any, mix: float) -> Any:
    pairs = zip(first.points, last.points, strict=True)
    points = [(1 - mix) * start + mix * end for start, end in pairs]
    return replace(first, offset=(1 - mix) * first.offset + mix * last.offset, points=points)


def _networks(first: Any, last: Any, mix: float) -> Any:
    network, start = copy.deepcopy(last.network), first.network.state_dict()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            # A mix above 1 could make a batch norm's variance negative.
            share = min(mix, 1.0) if name.endswith("running_var") else mix
            tensor.copy_(start[name].to(tensor).lerp(tensor, share))
    return type(last)(network)
