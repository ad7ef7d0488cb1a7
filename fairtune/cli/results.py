"""The commands that read a finished study: report, verify, alternatives and calibrate."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairtune.cli import common

if TYPE_CHECKING:
    from fairtune.api.results import Result

commands = typer.Typer()


def deliver(result: Result, out: Path | None, as_json: bool, *, strict: bool) -> None:
    """Write the output folder, say what was found, and exit with the verdict's status."""
    folder = result.save(out)
    if as_json:
        common.say_json(result.to_json())
    else:
        model = f"\nModel:  {folder / 'model'}" if result["selected"] else ""
        common.say(
            f"\n{result.summary()}\n\nReport: {folder / 'report.html'}{model}\n"
            f"Also in {folder}: result.json, trials.csv and split.csv"
        )
    common.exit_for(result.verdict, len(result.cautions), strict=strict)


@commands.command()
def report(
    name: common.StudyName,
    storage: common.Storage = None,
    out: common.Out = None,
    as_json: common.AsJson = False,
    strict: common.Strict = False,
    choose: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Deliver this one of the alternatives, in runs/NAME-ID."),
    ] = None,
    family: common.OwnFamily = None,
) -> None:
    """Write the output folder of a finished study."""
    from fairtune.api import results
    from fairtune.models.own import offers

    if family:
        offers.offer(offers.Reference(family))
    deliver(results.report(name, storage=storage, choose=choose), out, as_json, strict=strict)


@commands.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="OUT_DIR", help="Such as runs/NAME.")],
    data: common.Tables,
    unlabelled: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="The study's rows without an outcome. Repeatable."),
    ] = None,
    study: Annotated[
        Path | None,
        typer.Option(metavar="STUDY.toml", help="Needed if the folder withholds a `keep` list."),
    ] = None,
    family: common.OwnFamily = None,
    as_json: common.AsJson = False,
) -> None:
    """Test a study's model again on its table, and compare with its output folder.

    It needs no storage. The exit status is 0 if all agrees, whatever the verdict, and 3 if not.
    """
    from fairtune.api import verifying

    found = verifying.verify(folder, data, unlabelled=unlabelled, study=study, family=family)
    if as_json:
        common.say_json(found.to_json())
    else:
        common.say(str(found))
    if not found.agrees:
        raise typer.Exit(common.NOT_CONFIRMED)


@commands.command()
def alternatives(
    name: common.StudyName, storage: common.Storage = None, as_json: common.AsJson = False
) -> None:
    """List a finished study's models along the trade-off."""
    from fairtune.api import results
    from fairtune.report.study.choice import alternative_table
    from fairtune.report.study.view import View
    from fairtune.results.study import Alternative, StudyResult

    result = results.report(name, storage=storage)
    if as_json:
        common.say_json({"alternatives": result.alternatives})
        return
    listed = [Alternative.from_json(one) for one in result.alternatives]
    table = alternative_table(View(StudyResult.from_json(result.to_json())), listed)
    common.say_table(table.columns, [list(map(str, row.cells)) for row in table.rows])
    common.say(table.note)


@commands.command()
def calibrate(
    name: common.StudyName,
    limit: Annotated[
        list[float] | None,
        typer.Option(
            metavar="X", help="A limit on the study's metric. With several, one for each."
        ),
    ] = None,
    rule: Annotated[str | None, typer.Option(metavar="R", help="A rule, instead.")] = None,
    storage: common.Storage = None,
    as_json: common.AsJson = False,
) -> None:
    """Turn a limit into γ, λ and a cost, from the trials already run."""
    from fairtune.api import results
    from fairtune.report.study.forecast import calibration_summary
    from fairtune.results.calibration import Calibration

    content = results.calibrate(name, limit=limit, rule=rule, storage=storage)
    calibration = Calibration.from_json(content)
    if as_json:
        common.say_json(content)
    else:
        common.say("\n\n".join(calibration_summary(calibration)))
    if not calibration.covered:
        raise typer.Exit(common.NOT_CONFIRMED)
