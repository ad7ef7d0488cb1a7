"""What the rows of a large table that are not in the sample show of the delivered model."""

from fairtune.report.numbers import count, listing, sentences
from fairtune.report.study.view import View
from fairtune.report.terms import unit_of


def on_streamed_rows(view: View) -> str:
    result = view.result
    if not (view.data.sample and result.selected and result.holdout_read):
        return ""
    if not (streamed := result.streamed):
        too_slow = "The other rows were not scored, since text and images take too long."
        return too_slow * (not view.data.can_stream)
    limits = [one.limit for one in view.limits] or [view.limit]
    figures = [
        f"the {metric.noun} is {unit_of(metric).words(value, limit)}"
        for metric, value, limit in zip(view.metrics, streamed.limits, limits, strict=True)
    ]
    is_counted = all(metric.of_decisions for metric in view.metrics) and not view.data.estimated
    rows, weighted = "rows on the side of the holdout", ""
    if view.data.split.kind == "random":
        rows, weighted = "rows", ", weighted to describe the whole table,"
    return sentences(
        f"After the test, the model scored all {count(streamed.sample.of)} {rows} that it had not "
        f"seen. There{weighted} {listing(figures)}, which is "
        f"{'within' if streamed.within else 'outside'} the limit{'s' * bool(view.limits)}.",
        "" if is_counted else f"That is estimated from {count(streamed.sample.rows)} of them.",
        "So the confirmation on the sample's holdout is withdrawn." * streamed.withdrawn,
        *streamed.warnings,
    )
