"""The tasks of each stage. They are listed when it opens, so no result depends on the workers."""

from collections.abc import Sequence

from fairtune.comparison import lambda_grid
from fairtune.comparison.design import POST, Method
from fairtune.comparison.runs_table import runs_of
from fairtune.comparison.state import ComparisonState, is_trained, task_of
from fairtune.jobs import Plan, TrialRecord
from fairtune.spec import StudySpec
from fairtune.training import search_space
from fairtune.training.measurements import Point
from fairtune.types import Json


def plan(state: ComparisonState, stage: str) -> Plan:
    tasks, note = {
        "baseline": (_baselines, "**The unpenalised models**, on every split."),
        "range": (_rungs, "**Finding each method's range of λ**, on the first split."),
        "models": (_remaining, "**The penalised models** that remain, on every split."),
        "pictures": (_chosen, "**Pictures** of the first split's chosen models."),
    }[stage.partition("-")[0]]
    value = f"The value is {state.spec.utility} on validation."
    return Plan({"tasks": tasks(state, stage)}, f"{note} {value}")


def _baselines(state: ComparisonState, stage: str) -> list[Json]:
    design = state.design
    return [task_of(one, 0.0, split) for split in range(design.splits) for one in design.baselines]


def _rungs(state: ComparisonState, stage: str) -> list[Json]:
    count = lambda_grid.rounds(state.design.steps)[int(stage.removeprefix("range-")) - 1]
    trials, ladders = state.before(stage), []
    for method in state.design.scouts:
        spec, baseline = method.spec(state.spec), state.baseline(method, 0)
        traits = search_space.traits_of(spec, method.penalty)
        shares = {
            trial.proposal["lambda"]: _share_left(spec, trial, baseline, traits.needs_labels)
            for trial in trials
            if trial.proposal["method"] == method.label
        }
        scale = _scale(state, method, baseline) if baseline and not shares else 1.0
        strengths = lambda_grid.next_rungs(shares, scale, traits.order, count)
        ladders.append([task_of(method, strength, 0) for strength in strengths])
    return [task for step in zip(*ladders, strict=True) for task in step]


def _scale(state: ComparisonState, method: Method, baseline: TrialRecord) -> float:
    split = state.split(0)
    proposal = method.proposal(state.spec, len(split.problem.train))
    bench = split.bench(method.spec(state.spec))
    return bench.strength_scale(state.model(baseline), proposal)


def _share_left(
    spec: StudySpec, trial: TrialRecord, baseline: TrialRecord | None, within_labels: bool
) -> float:
    """Return the share of the baseline's validation gap that a trial leaves; 0 if it overshot.

    A penalty that looks within the true labels has also done its work once ``eo_gap`` is closed.
    """
    if baseline is None or not is_trained(trial):
        return 0.0
    point, origin = (Point.of(spec, one, baseline.details) for one in (trial, baseline))
    if point is None or origin is None or origin.gap <= 0:
        return 0.0
    after, before = (one.details["validation"].get("eo_gap") for one in (trial, baseline))
    share = max(point.gap, 0.0) / origin.gap
    return min(share, after / before) if within_labels and before and after is not None else share


def _remaining(state: ComparisonState, stage: str) -> list[Json]:
    design = state.design
    found = [trial.proposal for trial in state.before(stage) if trial.stage != "baseline"]

    def strengths(method: Method) -> Sequence[float]:
        scout = design.scout_of(method).label
        return design.lambdas or sorted(t["lambda"] for t in found if t["method"] == scout)

    ladders = [(method, strengths(method)) for method in design.penalised]
    tasks = (
        task_of(method, rungs[step], split)
        for split in range(design.splits)
        for step in range(design.steps)
        for method, rungs in ladders
    )
    return [task for task in tasks if task not in found]


def _chosen(state: ComparisonState, stage: str) -> list[Json]:
    """Return each method's choice in the first split. Its λ is ``None`` if it has none."""
    runs = runs_of(state.spec, state.design, state.before(stage))
    chosen = {run["method"]: run["lambda"] for run in runs if run["chosen"] and run["split"] == 0}
    methods = (method for method in state.design.methods if method.penalty != POST)
    return [task_of(method, chosen.get(method.label), 0) for method in methods]
