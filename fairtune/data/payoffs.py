"""The columns of numbers that are neither features nor labels: payoffs and the incumbent."""

import numpy as np
import pandas as pd

from fairtune.errors import InputError
from fairtune.spec import StudySpec
from fairtune.spec.study import Payoff
from fairtune.tables import text
from fairtune.tables.numbers import parse_numbers
from fairtune.tables.table import Table
from fairtune.types import Bools, Floats

_BEYOND_CHANCE = 3.0


def _payoff(table: Table, payoff: float | str, labelled: Bools) -> Floats | float:
    if not isinstance(payoff, str):
        return payoff
    column = table.column(payoff, "model.payoff")
    values = parse_numbers(column, table.options.decimal)
    if (blank := labelled & ~np.isfinite(values)).any():
        raise InputError(
            f"{column.at(blank)}, but model.payoff needs a number in every row that has an "
            f"outcome, and it is blank in {text.counted(int(blank.sum()))}. Fill them in, with "
            "0 where nothing is at stake, or leave such rows out with `keep`."
        )
    return values


def payoffs_of(table: Table, payoff: Payoff, labels: Floats) -> Floats:
    """Return what selecting each row earns, and NaN for a row without a label."""
    labelled = ~np.isnan(labels)
    good, bad = (_payoff(table, one, labelled) for one in (payoff.good, payoff.bad))
    payoffs = np.where(labelled, np.where(labels == 1, good, bad), np.nan)
    gains, losses = payoffs[labels == 1], payoffs[labels == 0]
    if len(gains) and len(losses) and losses.mean() >= gains.mean():
        raise InputError(
            f"By model.payoff, selecting a bad row earns {losses.mean():g} on average, and a good "
            f"one only {gains.mean():g}. Write losses as negative numbers."
        )
    return payoffs


def incumbent_of(spec: StudySpec, table: Table, labels: Floats) -> Floats | None:
    """Return the incumbent's scores, turned so that higher is favourable; NaN where missing."""
    if not spec.data.incumbent:
        return None
    column = table.column(spec.data.incumbent)
    scores = parse_numbers(column, spec.data.decimal)
    if not (known := np.isfinite(scores)).any():
        raise InputError(f"data.incumbent {column.name!r} has no scores. Choose another column.")
    if not known.all():
        lacking = f"no score in {text.counted(int((~known).sum()))}"
        if spec.model.start_from:
            raise InputError(
                f"{column.at(~known)}. The incumbent has {lacking}, and model.start_from corrects "
                "each row's score. Score those rows, or leave them out with `keep`."
            )
        table.source.warn(f"The incumbent has {lacking}.")
    is_turned = spec.data.incumbent_lower_is_favourable
    scores = np.where(known, -scores if is_turned else scores, np.nan)
    if _runs_backwards(scores, -labels if spec.data.lower_is_favourable else labels):
        table.source.warn(
            f"The incumbent {column.name!r} ranks the outcomes backwards, so comparisons with it "
            f"are wrong. Set data.incumbent_lower_is_favourable = {str(not is_turned).lower()}."
        )
    return scores


def _runs_backwards(scores: Floats, labels: Floats) -> bool:
    both = pd.DataFrame({"score": scores, "label": labels}).dropna()
    return bool(both.corr("spearman").score.label * np.sqrt(len(both)) < -_BEYOND_CHANCE)
