"""A scorecard as the table of points that a lender files."""

import csv
import io
from collections.abc import Iterator

import numpy as np

from fairtune.data.dataset import Features
from fairtune.errors import InputError
from fairtune.files import csv_text
from fairtune.models.saved import SavedModel
from fairtune.models.scorecard.shapes import Scorecard
from fairtune.serving.split_points import own_scorer, start_of
from fairtune.tasks import Squared

#: The usual scale: so many points at even odds, and so many more for each doubling of the odds.
_EVEN_ODDS, _TO_DOUBLE = 600.0, 20.0
_POWER = "power"
_DAY_ZERO = np.datetime64("1899-12-30")


def _number(value: float, *, is_date: bool) -> str:
    if is_date:
        moment = _DAY_ZERO + np.timedelta64(round(value * 86_400), "s")
        return str(np.datetime_as_string(moment, unit="auto"))
    return np.format_float_positional(np.float32(value), trim="-")


def _margins(model: SavedModel, card: Scorecard) -> Iterator[tuple[str, str, str, float]]:
    """Yield the feature, the kind of row, the value, and what it adds to the margin."""
    schema, start = model.schema, start_of(model)
    names = (*schema.numeric, *schema.own_categories)
    for column, (name, points) in enumerate(zip(names, card.points, strict=False)):
        coded = []
        if special := schema.special.get(name):
            plain, *of_codes, _ = card.points[len(schema.numeric) + schema.companion_of(name)]
            coded = list(zip(special.categories[1:], points[-1] + of_codes, strict=True))
            points = points + plain
            if special.typical is not None:
                points[-1] = np.interp(special.typical, card.knots[column], points[:-1])
        if name in schema.categorical:
            kind, values = "category", list(map(csv_text, schema.categorical[name]))
        else:
            is_date = name in schema.dates
            kind, values = "number", [_number(x, is_date=is_date) for x in card.knots[column]]
        for value, margin in zip(values, points[:-1], strict=True):
            yield name, kind, value, margin
        yield from ((name, "special", code, margin) for code, margin in coded)
        missing = points[-1]
        if start and start.column == column:
            kind = "per log-odds" if start.is_probability else "per unit"
            yield name, _POWER if start.is_amount else kind, "", start.slope
            blank = Features(np.full((1, column + 1), np.nan, np.float32), np.empty((1, 0), "i4"))
            missing += start.margins(blank)[0] - start.intercept
        yield name, "missing", "", missing


def points_table(model: SavedModel) -> bytes:
    """Return CSV. A regression has points in the target's units, or with a log link, factors."""
    if not isinstance(card := own_scorer(model), Scorecard):
        raise InputError(
            f"Only a scorecard is a table of points, and this model's family is {model.family}. "
            'Export it as onnx, or train one with family = "scorecard".'
        )
    zero, factor, side = 0.0, 1.0, "below" * (model.schema.sign < 0)
    cutoffs = [("", side, model.shown_threshold)]
    if own := model.own_thresholds:
        column, by_value = own.column(model.schema), own.shown(model.schema).items()
        cutoffs += [(column, csv_text(f"{value} {side}".strip()), one) for value, one in by_value]
    if (task := model.schema.task.upright).is_classification:
        zero, factor = _EVEN_ODDS, _TO_DOUBLE / np.log(2)
        cutoffs = [(*row[:2], float(task.margins(np.asarray(row[2])))) for row in cutoffs]
    link, start = model.shown_link, start_of(model)
    offset = card.offset + (start.intercept if start else 0)
    rows = [
        ("", "base", "", zero + factor * (link.scale * offset + link.centre)),
        *((*row[:3], factor * link.scale * row[3]) for row in _margins(model, card)),
        *((name, "cutoff", value, zero + factor * one) for name, value, one in cutoffs),
    ]
    heading = "points"
    if task.is_multiplicative:
        heading = "factor"
        rows = [
            (*row[:3], row[3] if row[1] in (_POWER, "cutoff") else np.exp(row[3])) for row in rows
        ]
    floor = " A total below 0 counts as 0." * (isinstance(task, Squared) and task.non_negative)
    notes = {
        "base": f"Model {model.fingerprint}; verdict: {model.provenance.verdict}.{floor}",
        "cutoff": " ".join(model.doubts),
    }
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["feature", "kind", "value", heading, "note"])
    for name, kind, value, points in rows:
        writer.writerow([csv_text(name), kind, value, f"{points:.9g}", notes.get(kind, "")])
    return stream.getvalue().encode()
