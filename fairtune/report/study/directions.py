"""The directions that a study held, and what holding them cost."""

from collections.abc import Mapping

from fairtune.report.numbers import listing, quoted
from fairtune.report.study.view import View

_NAMED = 4


def turned(effects: Mapping[str, int]) -> str:
    """Say what a model does that has reversed these effects, given their directions before."""
    return listing(
        [
            f"a higher {quoted(feature)} {'lowers' if direction > 0 else 'raises'} the score"
            if direction
            else f"the worst category of {quoted(feature)} scores above the best"
            for feature, direction in effects.items()
        ],
        3,
    )


def held(view: View) -> str:
    model = view.selected
    if not model or not model.strength:
        return ""
    names = [quoted(name) for name in view.result.search.held if name not in model.reversed_effects]
    if not names:
        return ""
    return f"On average it keeps the baseline's direction for {listing(names, _NAMED)}."


def if_free(view: View) -> str:
    """Say what a study would gain that fell short because it held its directions."""
    if not (free := view.result.search.if_free):
        return ""
    return (
        "The limit, with room for its test, was reached only by reversing an effect, so that "
        f'{turned(free.reversed_effects)}. If you can defend that, model.monotone = "free" allows '
        f"it: on the validation rows that model's {view.metric.noun} is "
        f"{view.unit.words(free.metric, view.limit)}, with {view.utility.name} "
        f"{view.utility.text(free.utility)}. It has not been tested."
    )
