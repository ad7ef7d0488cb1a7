"""Adding to a finished study what the rest of its large table shows."""

import time
from collections.abc import Callable

from fairtune.api.results import delivered_model
from fairtune.data.rest import Rest
from fairtune.errors import InputError
from fairtune.jobs import Conclusion
from fairtune.models.saved import zipped
from fairtune.pool.store import Store
from fairtune.results.study import StudyResult
from fairtune.study.looks import as_concluded
from fairtune.study.result import MODEL
from fairtune.study.streamed import have_same_figures, stream_holdout, with_streamed
from fairtune.study.summaries import summaries_of

#: Seconds between two lines of progress.
_PAUSE = 30.0


class _Progress:
    def __init__(self, name: str, on_event: Callable[[str], None]) -> None:
        self._name, self._on_event, self._told = name, on_event, time.monotonic()

    def __call__(self, rows: int) -> None:
        if time.monotonic() - self._told > _PAUSE:
            self._on_event(f"{self._name}: {rows:,} rows scored.")
            self._told = time.monotonic()


def stream_rest(store: Store, name: str, rest: Rest, on_event: Callable[[str], None]) -> None:
    """Measure the delivered model on the rows outside the sample.

    A study is identified by its sample. So unless the files are the very ones that it read, a
    model that has been measured is measured again, and must have the same figures.
    """
    result = StudyResult.from_json(before := store.result(name))
    is_same = result.data.has_same_files(rest.summary)
    if not result.selected or not (result.awaits_streaming or (result.streamed and not is_same)):
        return
    on_event(f"{name}: scoring the {result.data.rows:,} rows of the whole table.")
    storage = store.job_storage(name)
    spec, model = (
        as_concluded(storage, result).spec,
        delivered_model(storage, result.selected.family),
    )
    streamed = stream_holdout(spec, model, rest, _Progress(name, on_event))
    if result.streamed:
        if not have_same_figures(result.streamed, streamed):
            raise InputError(
                f"The storage already holds {name!r}, with other data (rows outside its sample "
                "have changed). Give this study another name."
            )
        return
    result, files = with_streamed(storage, result, streamed)
    blobs = {MODEL: zipped(files)} if files else {}
    amended = Conclusion(result.to_json(), result.verdict, blobs, summaries=summaries_of(result))
    store.amend(name, before, amended)
