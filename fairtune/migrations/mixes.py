"""The alternatives of a study of release 0.2, each a mix of the baseline and one trial's model."""

import copy
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from fairtune.models.incumbent import Corrected, correction_of
from fairtune.models.protocol import Scorer
from fairtune.models.scorecard.shapes import Scorecard


def mixed(baseline: Scorer, end: Scorer, mix: float) -> Scorer:
    """Return the model ``mix`` of the way from a baseline to the run that continued from it."""
    first, last = correction_of(baseline), correction_of(end)
    towards = _scorecards if isinstance(last, Scorecard) else _forests
    between = (_networks if hasattr(last, "network") else towards)(first, last, mix)
    return Corrected(end.start, between) if isinstance(end, Corrected) else between


def _forests(first: Any, last: Any, mix: float) -> Any:
    pairs = zip_longest(first.weights, last.weights, fillvalue=0.0)
    return replace(last, weights=[start + mix * (end - start) for start, end in pairs])


def _scorecards(first: Any, last: Any, mix: float) -> Any:
    pairs = zip(first.points, last.points, strict=True)
    points = [(1 - mix) * start + mix * end for start, end in pairs]
    return Scorecard((1 - mix) * first.offset + mix * last.offset, first.knots, points)


def _networks(first: Any, last: Any, mix: float) -> Any:
    network, start = copy.deepcopy(last.network), first.network.state_dict()
    for name, tensor in network.state_dict().items():
        if tensor.is_floating_point():
            # Beyond the end a batch norm's variance could turn negative.
            share = min(mix, 1.0) if name.endswith("running_var") else mix
            tensor.copy_(start[name].to(tensor).lerp(tensor, share))
    return type(last)(network)
