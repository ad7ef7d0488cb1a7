"""A comparison in words."""

from fairtune.report.comparison.view import ComparisonView, figure, mean, short
from fairtune.report.numbers import exact, plural
from fairtune.results.comparison import Failure, MethodMeans


def choice_rule(view: ComparisonView) -> str:
    metric, utility = view.target.kind, short(view.utility)
    return (
        f"In each split, λ is chosen on validation: the model with the best {utility} among those "
        f"whose {metric.short} is {metric.at_most} {exact(view.target.limit)} "
        "there, or else the fairest. A collapsed model is never chosen."
    )


def terminal_note(view: ComparisonView) -> str:
    """Return what the terminal's table shows."""
    splits = view.result.splits
    what = f"mean ± sd and median λ over {splits} splits" if splits > 1 else "figures of one split"
    return (
        f"Holdout {what}, and the change from no penalty. {choice_rule(view)} “Held” "
        "counts the holdouts within the limit. These are estimates; `fairtune run` can confirm."
    )


def findings(view: ComparisonView) -> str:
    """Return the table's message in a sentence or two."""
    result, metric = view.result, view.metric

    def described(row: MethodMeans) -> str:
        names = (view.utility, metric)
        figures = (f"{short(n)} {figure(n, mean(row, n), view.limit(n))}" for n in names)
        return f"{view.title(row.method)}: {' and '.join(figures)}."

    baseline = described(next((row for row in result.table if row.splits), result.table[0]))
    rivals = [
        row
        for row in result.table
        if row.method in view.penalised
        and row.splits == result.splits
        and {metric, result.utility} <= row.figures.keys()
    ]
    if not rivals:
        return baseline
    if within := [row for row in rivals if view.target.allows(row.figures[metric].mean)]:
        best = max(within, key=lambda row: row.figures[result.utility].mean)
        count = f"{len(within)} of {plural(len(view.penalised), 'penalised method')}"
        outcome = f"{count} stayed within the limit, and the most useful"
    else:
        best = min(rivals, key=lambda row: view.target.gap(row.figures[metric].mean))
        outcome = "no penalised method stayed within the limit. The nearest"
    where = "On average over the holdouts" if result.splits > 1 else "On the holdout"
    return f"{baseline} {where}, {outcome} was {described(best)}"


def failure_line(failure: Failure) -> str:
    return (
        f"{'No pictures' if failure.stage == 'pictures' else 'No row'} for {failure.method} "
        f"at λ = {failure.strength:g} in split {failure.split}. {failure.error}"
    )
