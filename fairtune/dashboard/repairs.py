"""Changes to optuna-dashboard's answers, where its own pages mislead or can't read them."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from fairtune.dashboard.importances import FEWEST_TRIALS
from fairtune.types import Json

_PAGE = re.compile(r"/dashboard(/.*)?")
STUDY = re.compile(r"/api/studies/[0-9]+/*")
_ADDED = """
<style>
  body { padding-bottom: 3em; }
  #read-only {
    position: fixed; right: 0; bottom: 0; z-index: 1350; margin: 0; padding: .4em .8em;
    font: 14px sans-serif; color: #222; background: #fff3cd; pointer-events: none;
  }
  :is(#graph-contour, #graph-rank).js-plotly-plot:not(:has(.point)) {
    > * { visibility: hidden; }
    &::before {
      position: absolute; max-width: 30em; padding: 2em;
      content: "This plot needs two parameters that vary together in finished trials. "
        "Choose others if there are any, or use Slice, which shows one.";
    }
  }
  #graph-hyperparameter-importances:not(.js-plotly-plot)::before {
    content: "None are shown. They need %(trials)d completed trials, and two parameters that vary.";
  }
  /* The trade-off and the verdict come first, below the history. */
  .MuiGrid-container > :has([id="user-defined-plot:trade-off"]) {
    order: -2; padding: 16px 0 0 16px;
    ~ :has(table) { order: -1; }
    ~ * td:last-child { white-space: normal; overflow-wrap: anywhere; }
    ~ * table { min-width: 0; }
  }
  /* Nothing can be uploaded or deleted. */
  [aria-label="delete artifact"], .MuiCard-root:has(> button input[type="file"]) { display: none; }
</style>
<p id="read-only" role="note">%(notice)s</p>
"""


class Repaired:
    """WSGI middleware around optuna-dashboard. ``notice`` is HTML that stands on every page."""

    def __init__(self, app: WSGIApplication, notice: str) -> None:
        self._app = app
        self._end_of_page = (
            _ADDED % {"notice": notice, "trials": FEWEST_TRIALS} + "</body>"
        ).encode()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] == "PUT":
            # Its script reads every answer as JSON, and a saved note is answered with nothing.
            return changed(self._app, environ, start_response, lambda body: body or b"{}")
        if _PAGE.fullmatch(environ["PATH_INFO"]):
            for header in ("HTTP_IF_MODIFIED_SINCE", "HTTP_IF_NONE_MATCH", "HTTP_RANGE"):
                environ.pop(header, None)  # they are about the page without the notice
            return changed(self._app, environ, start_response, self._with_notice)
        if environ["PATH_INFO"] == "/api/studies":
            return changed_json(self._app, environ, start_response, _drop_attributes)
        if STUDY.fullmatch(environ["PATH_INFO"]):
            return changed_json(self._app, environ, start_response, _drop_fixed_parameters)
        return self._app(environ, start_response)

    def _with_notice(self, page: bytes) -> bytes:
        return page.replace(b"</body>", self._end_of_page)


def changed(
    app: WSGIApplication,
    environ: WSGIEnvironment,
    start_response: StartResponse,
    change: Callable[[bytes], bytes],
) -> list[bytes]:
    """Return the application's answer, with its body changed unless it is an error."""
    started: list[Any] = []
    pieces = app(environ, lambda *head: started.extend(head))  # type: ignore[arg-type]
    try:
        body = b"".join(pieces)
    finally:
        if hasattr(pieces, "close"):
            pieces.close()
    status, headers = started[:2]
    if status.startswith("2") and environ["REQUEST_METHOD"] != "HEAD":
        status, body = "200 OK", change(body)
    start_response(status, [pair for pair in headers if pair[0].lower() != "content-length"])
    return [body]


def changed_json(
    app: WSGIApplication,
    environ: WSGIEnvironment,
    start_response: StartResponse,
    change: Callable[[Json], None],
) -> list[bytes]:
    """The same for JSON, which ``change`` changes in place."""

    def rewritten(body: bytes) -> bytes:
        change(content := json.loads(body))
        return json.dumps(content).encode()

    return changed(app, environ, start_response, rewritten)


def _drop_attributes(listing: Json) -> None:
    """A study's page would show those of this list, which is read once, and not its own."""
    for summary in listing["study_summaries"]:
        summary["user_attrs"] = None


def _drop_fixed_parameters(study: Json) -> None:
    """The plots open on the first parameters by name, and are blank if one never changes."""
    values: dict[str, set[object]] = {}
    for parameter in study["union_search_space"]:
        values.setdefault(parameter["name"], set()).update(_ends(parameter["distribution"]))
    for key in ("union_search_space", "intersection_search_space"):
        study[key] = [parameter for parameter in study[key] if len(values[parameter["name"]]) > 1]


def _ends(distribution: Json) -> list[object]:
    if "choices" in distribution:
        return [choice["value"] for choice in distribution["choices"]]
    return [distribution["low"], distribution["high"]]
