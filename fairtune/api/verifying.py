"""Checking a study's output folder against its table, with no storage."""

from __future__ import annotations

import html
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairtune.data.dataset import Dataset
from fairtune.data.places import Place, local_paths
from fairtune.data.prepare import dataset_from_frame, load_dataset
from fairtune.data.refining import refined
from fairtune.data.schema import Schema
from fairtune.errors import InputError
from fairtune.files import explained
from fairtune.migrations.results import is_this_release
from fairtune.models.saved import MANIFEST, DamagedModelError, SavedModel
from fairtune.report import render_report
from fairtune.report.study.cautions import study_cautions
from fairtune.report.study.trials_csv import trials_csv
from fairtune.report.study.view import View
from fairtune.results.study import StudyResult
from fairtune.spec import StudySpec, load_study, parse_study
from fairtune.study.streamed import stream_holdout
from fairtune.study.verification import as_stored, mismatches, recomputed
from fairtune.tables import text
from fairtune.tables.formats.parts import is_glob
from fairtune.types import Json, Verdict
from fairtune.version import __version__

if TYPE_CHECKING:
    from fairtune.tables.frames import Tabular

#: The summary lists this many differences, and quotes this many characters of each side.
_LISTED, _QUOTED = 12, 90
_OTHER_SPLIT = (
    "The table has the study's features, outcomes and groups, but it does not split into parts as "
    "split.csv says, so no figure was compared. Either its rows are in another order, or a column "
    "that decides the split has other values, or split.csv was changed. Use the file that the "
    "study read, or a copy with the rows in the same order."
)
_RELEASE = re.compile(r"fairtune \d+(\.\w+)+")


@dataclass(frozen=True)
class Verification:
    """What ``verify`` found."""

    study: str
    #: The verdict that ``result.json`` states.
    verdict: Verdict
    #: Each is a sentence.
    differences: list[str]
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        """Whether the folder and the table bear the result out, whatever its verdict."""
        return not self.differences

    def __bool__(self) -> bool:
        return self.agrees

    def to_json(self) -> Json:
        """Return what ``verify --json`` prints."""
        return {"agrees": self.agrees, **vars(self)}

    def __str__(self) -> str:
        if not self.agrees:
            more = len(self.differences) - _LISTED
            listed = self.differences[:_LISTED] + [f"And {more:,} more."] * (more > 0)
            heading = f"Not verified: the folder of {self.study!r} and the table do not agree."
            return "\n- ".join([heading, *listed])
        unproven = ", so the model has not been shown to meet its limit"
        return "\n\n".join(
            [
                f"Verified: the folder of {self.study!r} agrees with the table. Its verdict is "
                f"{self.verdict}{unproven * (self.verdict != 'confirmed')}.",
                "\n- ".join(["Checked:", *self.checked]),
                "\n- ".join(["Not checked:", *self.not_checked]),
            ]
        )


def verify(
    folder: str | os.PathLike[str],
    data: Tabular | Place | Sequence[Place],
    *,
    unlabelled: Tabular | Place | Sequence[Place] | None = None,
    study: str | os.PathLike[str] | None = None,
    family: object = None,
) -> Verification:
    """Score a study's holdout again, and compare all that follows with its output folder.

    It needs no storage, counts as no look at the holdout, and runs no code that the folder names.

    Args:
        folder: A study's output folder, such as ``runs/NAME``.
        data: The study's table: a DataFrame, or its files in the study's order.
        unlabelled: The study's ``data.unlabelled``, in the same form as ``data``. Files may also
            stand at the end of ``data``.
        study: The study file. It is needed only if the folder withholds a list under ``keep``.
        family: The study's ``family``, or its ``"MODULE:NAME"``, if the model needs your code.
    """
    folder = Path(folder)
    content, result = _read_result(folder)
    differences = list(_derived_files(folder, content, result))
    model, faults = _read_model(folder, result, family)
    if faults:
        return Verification(result.study, result.verdict, faults + differences)
    spec = _settings(result, model, study)
    read = _reader(result, spec, data, unlabelled, model.schema.columns if model else ())
    try:
        dataset = refined(spec, read())
    except InputError as error:
        unread = f"The table can't be read as the study read its own. {error}"
        return Verification(result.study, result.verdict, [unread, *differences])
    if dataset.summary.fingerprint != result.data.fingerprint:
        return Verification(result.study, result.verdict, [_other(result, dataset), *differences])
    stored = as_stored(result, spec, dataset)
    if _lines(folder, "split.csv") != stored.split_csv().decode().splitlines():
        if not result.data.has_same_files(dataset.summary):
            # The figures of other parts would differ too, through no fault of result.json.
            return Verification(result.study, result.verdict, [_OTHER_SPLIT, *differences])
        differences.append("split.csv is not the split that the study's settings give this table.")
    if model and _inputs(model.schema) != _inputs(dataset.schema):
        differences.append("The model's features and categories are not those of this table.")
        return Verification(result.study, result.verdict, differences)
    differences[:0] = [
        f"result.json has {_brief(one.stated)} for {one.key}, but the model and the table give "
        f"{_brief(one.recomputed)}."
        for one in mismatches(result, recomputed(result, stored, model, dataset))
    ]
    differences += _broken_elsewhere(result, stored.spec, model, dataset) if model else ()
    differences += _carried(model, content, result) if model else ()
    scope = list(_checked(result)), list(_not_checked(result, spec, dataset))
    return Verification(result.study, result.verdict, differences, *scope)


def _broken_elsewhere(
    result: StudyResult, spec: StudySpec, model: SavedModel, dataset: Dataset
) -> Iterator[str]:
    """Score the rest of a large table, if a confirmed result has not yet met it."""
    rest = (dataset.as_read or dataset).rest
    if not (rest and result.verdict == "confirmed" and result.awaits_streaming):
        return
    if not (found := stream_holdout(spec, model, rest)).within:
        yield (
            "The model passed on the sample, but it is outside the limit on the "
            f"{found.sample.of:,} rows that it had not seen: {result.target.metric} is "
            f"{_brief(found.value)}. `fairtune run` withdraws such a confirmation."
        )


def _read_result(folder: Path) -> tuple[Json, StudyResult]:
    if not (path := folder / "result.json").is_file():
        raise InputError(
            f"{folder} is not a study's output folder: it has no result.json. Name the one that "
            "`fairtune run` wrote, such as runs/NAME."
        )
    with explained(path):
        written = path.read_bytes()
    try:
        content = json.loads(written)
        release = content["record"]["versions"]["fairtune"]
        if is_this_release(release):
            result = StudyResult.from_json(content)
            View(result)  # it reads settings that the record does not describe
            return content, result
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a study's result as fairtune writes it. Copy the folder again, or "
            "write it anew with `fairtune report NAME`."
        ) from error
    raise InputError(
        f"The study was tested by fairtune {release}, and this is {__version__}. Releases differ "
        "in how they split a table and bound a figure, so this one can't repeat that test. To "
        "test the model on rows that it has not seen, use `fairtune monitor`."
    )


def _lines(folder: Path, name: str) -> list[str] | None:
    """Return a file's lines, however a copy has ended them, or ``None`` if it is missing."""
    if not (path := folder / name).is_file():
        return None
    with explained(path):
        return path.read_text("utf-8", errors="replace").splitlines()


def _derived_files(folder: Path, content: Json, result: StudyResult) -> Iterator[str]:
    """Compare the files that are made from ``result.json`` with what it gives."""
    try:
        files = {"report.html": render_report(result), "trials.csv": trials_csv(result)}
        cautions = [one.to_json() for one in study_cautions(View(result))]
    except (ValueError, LookupError, TypeError, ArithmeticError, AssertionError):
        yield "The parts of result.json contradict each other, so no report can be made of it."
        return
    if content.get("cautions") != cautions:
        yield "The cautions in result.json are not those that its figures call for."
    for name, expected in files.items():
        if (lines := _lines(folder, name)) is None:
            yield f"{name} is missing."
            continue
        pairs = zip_longest(lines, expected.splitlines(), fillvalue="")
        for number, pair in enumerate(pairs, 1):
            if len({_RELEASE.sub("", line) for line in pair}) > 1:
                found, due = _excerpts(*pair)
                yield f"Line {number:,} of {name} has {found}, where result.json gives {due}."
                break


def _excerpts(*lines: str) -> list[str]:
    """Quote two lines from near where they part: their words, unless only the markup differs."""
    words = [" ".join(html.unescape(re.sub("<[^>]*>", " ", line)).split()) for line in lines]
    shown = words if len(set(words)) > 1 else lines
    apart = next(at for at, (one, other) in enumerate(zip_longest(*shown)) if one != other)
    start = max(apart - _QUOTED // 2, 0)
    return [repr(one[start : start + _QUOTED]) for one in shown]


def _brief(value: Any) -> str:
    written = f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return written if len(written) <= _QUOTED else f"{written[:_QUOTED]}…"


def _read_model(
    folder: Path, result: StudyResult, family: object
) -> tuple[SavedModel | None, list[str]]:
    """Return the study's model, or why the folder does not hold it."""
    manifest = _lines(folder, f"model/{MANIFEST}")
    if not result.selected:
        return None, ["The folder has a model, but the study delivered none."] * bool(manifest)
    if manifest is None:
        return None, [f"model/{MANIFEST} is missing."]
    other = (
        "The model in the folder is not the one that the study tested, whose fingerprint is "
        f"{result.selected.fingerprint}."
    )
    if not any(result.selected.fingerprint in line for line in manifest):
        return None, [other]
    try:
        model = SavedModel.from_folder(folder / "model", family)
    except DamagedModelError as error:
        return None, [str(error)]
    return model, [other] * (model.fingerprint != result.selected.fingerprint)


def _carried(model: SavedModel, content: Json, result: StudyResult) -> Iterator[str]:
    """Compare what the model tells its users with what the result says."""
    own = model.provenance
    if own.verdict != result.verdict:
        yield f"The model's own verdict is {own.verdict}, and result.json has {result.verdict}."
    limit = result.target.model_dump(exclude={"rule"})
    if not own.target or own.target.model_dump(exclude={"rule"}) != limit:
        yield "The model was tested against another limit or confidence than result.json states."
    if [one.to_json() for one in model.cautions] != content.get("cautions"):
        yield "The model does not carry the cautions that result.json lists."


def _settings(
    result: StudyResult, model: SavedModel | None, study: str | os.PathLike[str] | None
) -> StudySpec:
    """Return the settings under which the table is read as the study read it."""
    settings = result.record.settings
    data, written = dict(settings["data"]), _written(result)
    # The settings hold the shares that "auto" came to, and not the size of a sample.
    data["split_shares"] = written.get("split_shares", data.get("split_shares"))
    sample = result.data.sample
    data["sample_rows"] = sample.size if sample else written.get("sample_rows")
    if study is not None:
        data["keep"] = load_study(Path(study)).settings()["data"]["keep"]
    elif re.search(r"\d withheld value", json.dumps(data.get("keep"))):
        raise InputError(
            "The folder withholds a list under data.keep, since it may name people. Give the "
            "study file that has it, with --study."
        )
    if not result.data.files:  # a DataFrame's types can make categories of numbers
        coded = [name for name, kind in result.data.features.items() if kind == "categorical"]
        data["categorical"] = list(dict.fromkeys([*data.get("categorical", ()), *coded]))
    changes = {"data": {key: value for key, value in data.items() if value is not None}}
    if model and model.schema.encoder:
        from fairtune.data.features.pretrained import folder_of

        changes["model"] = settings["model"] | {"encoder": str(folder_of(model.schema.encoder))}
    return parse_study(settings | changes, source="The settings in result.json")


def _written(result: StudyResult) -> Json:
    """Return the data section of the study file that a result holds."""
    try:
        return dict(tomllib.loads(result.record.study_file or "").get("data", {}))
    except ValueError as error:
        raise InputError(f"The study file in result.json is damaged: {error}.") from None


def _places(given: Any) -> list[str] | None:
    """Return the files that an argument names, or ``None`` if it is a table itself."""
    listed = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(one, str | os.PathLike) for one in listed):
        return None
    paths = local_paths(listed)
    for path in (path for path in paths if not (is_glob(path) or path.exists())):
        raise InputError(f"{path} does not exist. Name the study's table.")
    return [str(path.absolute()) for path in paths]


def _reader(
    result: StudyResult, spec: StudySpec, data: Any, unlabelled: Any, order: Sequence[str]
) -> Callable[[], Dataset]:
    """Return what reads the given table, with its features in the model's ``order``."""
    paths, more = _places(data), [] if unlabelled is None else _places(unlabelled)
    if unlabelled is None and (count := len(_written(result).get("unlabelled", ()))):
        if not paths or len(paths) <= count:
            raise InputError(
                "The study also read the rows of data.unlabelled. Give them too, with --unlabelled."
            )
        paths, more = paths[:-count], paths[-count:]
    if paths is not None and more is None:
        raise InputError("Give the table as a DataFrame too, or the unlabelled rows as files.")
    located = spec.data.model_copy(update={"path": paths or [], "unlabelled": more or None})
    spec = spec.model_copy(update={"data": located})
    if paths is not None:
        return partial(load_dataset, spec, Path(), order=order)
    from fairtune.tables.frames import as_frame

    frame = None if more is not None else as_frame(unlabelled)
    return partial(dataset_from_frame, spec, as_frame(data), frame, order=order)


def _inputs(schema: Schema) -> tuple[object, ...]:
    return schema.numeric, schema.categorical, schema.image


def _other(result: StudyResult, dataset: Dataset) -> str:
    """Say how a table with another fingerprint differs, as far as the result tells."""
    ours, theirs = result.data, dataset.summary
    why = "Some of its features, outcomes, groups or weights have other values."
    if unshared := sorted(ours.features.keys() ^ theirs.features.keys()):
        why = f"Only one of them has {text.listing(unshared)} as a feature."
    if ours.rows != theirs.rows:
        why = f"It has {text.counted(theirs.rows)} in use, and the study had {ours.rows:,}."
    return f"This is not the study's table. {why}"


def _checked(result: StudyResult) -> Iterator[str]:
    yield "The table is the study's, and split.csv is the split that the study's settings give it."
    if result.selected:
        yield f"The model is the one that the result names: {result.selected.fingerprint}."
        parts = result.data.parts
        yield (
            f"On the {parts.holdout:,} rows of the holdout, it has the stated figures, groups, "
            "bound and verdict."
            if result.holdout_read
            else f"On the {parts.validation:,} validation rows, it has the stated figures and "
            "groups. The study left the holdout unread, and so did this check."
        )
    if result.incumbent:
        yield "Today's model has the stated figures."
    if result.streamed:
        yield "The model has the stated figures on all the other rows that it had not seen."
    elif result.verdict == "confirmed" and result.awaits_streaming:
        yield "The model is also within the limit on all the other rows that it had not seen."
    yield "report.html, trials.csv and the cautions are what result.json gives."


def _not_checked(result: StudyResult, spec: StudySpec, dataset: Dataset) -> Iterator[str]:
    yield (
        "The baseline and the search's other models, since the folder does not hold them. So the "
        "cost, the drivers of the gap, who changed places, the calibration and the tests of the "
        "other candidates are taken as stated."
    )
    yield (
        f"How often this holdout was looked at. The result says {result.holdout_looks:,}, and "
        "only the storage keeps that count."
    )
    if spec.fairness.max_utility_loss:
        yield "That the limit was found on the validation rows, before the holdout was read."
    if not result.data.has_same_files(dataset.summary):
        yield (
            "The rest of the table, since the study did not read these very files. The rows with "
            "an outcome have the same features, outcomes, groups and weights, but a column that "
            "the study did not use may differ."
        )
    yield (
        "That the model was trained without the holdout, and who wrote the folder. It is not "
        "signed, so compare the fingerprint with one that you got from the study's owner."
    )
