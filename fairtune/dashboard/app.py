"""The pages: optuna-dashboard's, and ``/reports/NAME``."""

import io
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus
from typing import BinaryIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from fairtune.dashboard.guard import answer
from fairtune.errors import FairtuneError, InputError
from fairtune.pool.store import REPORTS_PATH, Store


class Models:
    """The trials' models as an Optuna artifact store. Only workers add or remove them."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def open_reader(self, artifact_id: str) -> BinaryIO:
        from optuna.artifacts.exceptions import ArtifactNotFound

        if (content := self._store.artifact(artifact_id)) is None:
            raise ArtifactNotFound(f"The storage holds no artifact {artifact_id}.")
        return io.BytesIO(content)

    def write(self, artifact_id: str, content_body: BinaryIO) -> None:
        raise PermissionError("Only workers add models to the storage.")

    def remove(self, artifact_id: str) -> None:
        raise PermissionError("Remove models with `fairtune delete`.")


def pages(store: Store) -> WSGIApplication:
    import optuna_dashboard

    storage = store.optuna_storage()

    @lru_cache(maxsize=1)
    def optuna_pages(job_ids: frozenset[str]) -> WSGIApplication:
        """They cache by Optuna's study ids, which SQLite reuses, so other jobs get new pages."""
        made: WSGIApplication = optuna_dashboard.wsgi(storage, artifact_store=Models(store))
        return made

    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
        try:
            if path.startswith(REPORTS_PATH):
                return _report(store, path.removeprefix(REPORTS_PATH), start_response)
            app = optuna_pages(store.job_ids())
        except FairtuneError as error:
            return answer(start_response, HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        return app(environ, start_response)

    return route


def _report(store: Store, name: str, start_response: StartResponse) -> list[bytes]:
    try:
        if not name.isprintable() or store.job_status(name).kind != "study":
            raise InputError(f"{name!r} is not a study, so it has no report here.")
        result = store.result(name)
    except InputError as error:
        return answer(start_response, HTTPStatus.NOT_FOUND, str(error))
    from fairtune.report import render_report

    page = render_report(result).encode()
    start_response("200 OK", [("Content-Type", "text/html; charset=utf-8")])
    return [page]
