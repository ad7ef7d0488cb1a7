"""What ``fairtune check`` prints."""

from collections.abc import Iterator, Sequence

from fairtune.metrics.target import Target
from fairtune.results.data import CheckResult, DataSummary, by_value

GROUP_COLUMNS = ("attribute", "group", "in the target", "rows", "share")


def _some(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def row_lines(data: DataSummary) -> Iterator[str]:
    """Say which rows were read, dropped and split, and what their target is."""
    for file in data.files:
        form = (
            file.format,
            file.delimiter and f"delimiter {file.delimiter!r}",
            file.sheet and f"sheet {file.sheet!r}",
            file.encoding,
        )
        yield f"Read {file.name}: {file.rows:,} rows ({', '.join(filter(None, form))})."
    for reason, count in data.dropped.items():
        yield f"Dropped {count:,}: {reason}."
    split = data.split
    how = "at random" if split.kind == "random" else f"by {split.kind} {split.column}"
    how += f", keeping each {split.by} together" if split.by else ""
    parts = ", ".join(f"{rows:,} {part}" for part, rows in data.parts)
    yield f"Split {data.rows:,} rows {how}: {parts}."
    if labels := data.labels:
        yield (
            f"Target {data.target}: {_some(labels.favourable, 8)} is favourable "
            f"({labels.favourable_rows / data.rows:.1%} of rows), against {_some(labels.other, 8)}."
        )
    else:
        yield f"Target {data.target}: a number, so the task is regression."


def column_lines(data: DataSummary) -> Iterator[str]:
    """List the features by kind, and the other columns by why they are none."""
    kinds = data.features | dict.fromkeys(data.dates, "date")
    for kind, names in by_value(kinds).items():
        yield f"{kind.capitalize()} features ({len(names)}): {_some(names)}"
    for reason, names in by_value(data.ignored).items():
        yield f"Not used ({reason}): {_some(names)}"


def group_rows(data: DataSummary) -> list[tuple[str, ...]]:
    """Return the cells under ``GROUP_COLUMNS``."""
    rows = []
    for attribute in data.targeted:
        covered = "as a number" if attribute in data.continuous else "yes"
        for group, size in data.groups[attribute].items():
            left_out = group in data.left_out.get(attribute, ())
            rows.append((attribute, group, "no" if left_out else covered, size))
        if unknown := data.unknown[attribute]:
            rows.append((attribute, "(unknown)", "no", unknown))
    return [(*row[:3], f"{row[3]:,}", f"{row[3] / data.rows:.1%}") for row in rows]


def outlook_lines(checked: CheckResult, target: Target) -> Iterator[str]:
    """Name the strongest predictors and proxies, and say whether the holdout is large enough."""
    if checked.predictors:
        measure = checked.predictors[0].measure
        best = (f"{one.feature} {one.strength:.2f}" for one in checked.predictors)
        yield f"Strongest single predictors of the target ({measure}): {', '.join(best)}"
    for name in dict.fromkeys(one.attribute for one in checked.proxies):
        best = (f"{one.feature} {one.auc:.2f}" for one in checked.proxies if one.attribute == name)
        yield f"Strongest proxies for {name} (AUC; 0.5 is chance): {', '.join(best)}"
    side = target.kind.at_most
    outlook = (
        "is large enough to confirm it"
        if checked.confirmable
        else "may not confirm it: see the warnings"
    )
    yield (
        f"\nThe target is {target.metric} {side} {target.limit:g}, at {100 * target.confidence:g}% "
        f"confidence. The holdout {outlook}."
    )
