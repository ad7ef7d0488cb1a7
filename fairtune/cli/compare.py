"""The compare command."""

import re
import tomllib
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fairtune.cli import common
from fairtune.cli.progress import watching
from fairtune.errors import InputError

commands = typer.Typer()

#: A value of a list: text up to a comma, or a whole list such as [64, 32].
_ITEM = re.compile(r"\s*\[[^\]]*\]|[^,]+")
_MOST_FAILURES_SHOWN = 5


def _value(text: str) -> Any:
    """Read a value as a study file would, but let text go without quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        try:
            return float(text)
        except ValueError:
            return text


def _values(text: str) -> list[Any]:
    return [_value(item.strip()) for item in _ITEM.findall(text) if item.strip()]


def _ablations(options: list[str]) -> dict[str, list[Any]]:
    varied: dict[str, list[Any]] = {}
    for option in options:
        key, equals, values = option.partition("=")
        if not equals or not key.strip():
            raise InputError(
                f"--vary {option!r} can't be read. Write KEY=A,B, such as bandwidth=0.1,0.3."
            )
        varied.setdefault(key.strip(), []).extend(_values(values))
    return varied


class _Command(TyperCommand):
    """Reads ``--lambdas 1 10`` as ``--lambdas 1,10``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if words[-2:-1] == ["--lambdas"] and isinstance(_value(word.strip(",")), int | float):
                words[-1] += f",{word}"
            else:
                words.append(word)
        return super().parse_args(ctx, words)


@commands.command(cls=_Command)
def compare(
    study_file: common.StudyFile,
    penalties: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Penalties, sums such as cs+0.5*kl, post_eodds, or all. The unpenalised model "
            "is always included. [default: the study's]",
        ),
    ] = None,
    splits: Annotated[int, typer.Option(metavar="N", help="Random splits to repeat on.")] = 3,
    lambdas: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The λ to train. [default: each method finds its own]"),
    ] = None,
    steps: Annotated[
        int, typer.Option(metavar="N", help="How many λ each method finds, without --lambdas.")
    ] = 8,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B",
            help="Repeat for each value of a penalty's option, a hyperparameter or family. "
            "May be given several times.",
        ),
    ] = None,
    tsne: Annotated[bool, typer.Option("--tsne", help="Draw t-SNE of the hidden layer.")] = False,
    landscape: Annotated[
        bool, typer.Option("--landscape", help="Draw each penalty around the trained weights.")
    ] = False,
    storage: common.Storage = None,
    out: common.Out = None,
    workers: common.Workers = None,
    device: common.Device = "auto",
    as_json: common.AsJson = False,
) -> None:
    """Compare methods over repeated splits. Run again, it resumes."""
    varied = _ablations(vary or [])
    from fairtune.api.comparing import PAGE, Comparison
    from fairtune.api.outputs import COMPARISON_FILES, output_folder
    from fairtune.api.studies import finished
    from fairtune.comparison.preparing import PreparedComparison
    from fairtune.report.comparison import means, summary
    from fairtune.report.comparison.view import ComparisonView
    from fairtune.report.numbers import plural

    prepared = PreparedComparison.of(
        study_file,
        penalties,
        splits=splits,
        lambdas=None if lambdas is None else _values(",".join(lambdas)),
        steps=steps,
        vary=varied,
        tsne=tsne,
        landscape=landscape,
    )
    for note in prepared.warnings:
        common.warn(note)
    folder = output_folder(prepared.job.name, out, COMPARISON_FILES)
    common.tell(f"{prepared.job.name}: {plural(prepared.models, 'model')} in all.")
    with watching() as show, finished(prepared.job, storage, workers, device, show) as store:
        comparison = Comparison(store.result(prepared.job.name))
    comparison.save(folder)
    view, failures = ComparisonView(comparison.result), comparison.result.failures
    shown = map(summary.failure_line, failures[:_MOST_FAILURES_SHOWN])
    for note in (*prepared.later_warnings(comparison.result), *shown):
        common.warn(note)
    if len(failures) > _MOST_FAILURES_SHOWN:
        common.warn(f"{len(failures) - _MOST_FAILURES_SHOWN} more failed. The page lists them.")
    if as_json:
        common.say_json(comparison.to_json())
        return
    common.say_table(*means.terminal_table(view))
    common.say(f"\n{summary.terminal_note(view)}\n\nCurves and every metric: {folder / PAGE}")
