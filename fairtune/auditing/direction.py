"""An audit takes a higher score for favourable, unless that guess alone would confirm a limit."""

from dataclasses import replace

from fairtune.auditing.findings import findings
from fairtune.auditing.rows import audited_rows
from fairtune.auditing.settings import Settings
from fairtune.errors import InputError
from fairtune.tables.table import Table


def refuse_guessed_direction(table: Table, settings: Settings) -> None:
    """Refuse a confirmation of scores that would be outside the limit if lower were favourable.

    Against a reference group, a surcharge would pass for a favour. Without a reference a gap is
    the same either way, and a threshold says who is selected.
    """
    question = settings.question
    at_stake = {
        place: limit
        for place, (keys, limit) in enumerate(
            zip(settings.fairness.each, settings.limits, strict=True)
        )
        if keys.reference and not (limit.kind.of_decisions and question.threshold is not None)
    }
    if not (question.score and at_stake) or question.lower_is_favourable is not None:
        return
    turned = replace(settings, question=question.model_copy(update={"lower_is_favourable": True}))
    quiet = replace(table, source=replace(table.source, warnings=[]))
    everyone, categories = findings(audited_rows(quiet, turned), turned)
    if not all(
        limit.allows(value)
        for found in [*categories] or (everyone,)
        for place, limit in at_stake.items()
        if (value := found.limits[place].value) is not None
    ):
        raise InputError(
            f"The limit holds if a higher {question.score!r} is what a person wants, and not if a "
            "lower one is. For a price or a risk, set `lower_is_favourable`. Otherwise give "
            "--higher-is-favourable, which is lower_is_favourable=False in Python."
        )
