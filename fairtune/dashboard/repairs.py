"""Changes to optuna-dashboard's answers, where its own pages mislead or can't read them."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from fairtune.types import Json

_PAGE = re.compile(r"/dashboard(/.*)?")
_STUDY = re.compile(r"/api/studies/[0-9]+")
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
</style>
<p id="read-only" role="note">%s</p>
"""


class Repaired:
    """WSGI middleware around optuna-dashboard. ``notice`` is HTML that stands on every page."""

    def __init__(self, app: WSGIApplication, notice: str) -> None:
        self._app = app
        self._end_of_page = (_ADDED % notice + "</body>").encode()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] == "PUT":
            # Its script reads every answer as JSON, and a saved note is answered with nothing.
            return self._changed(environ, start_response, lambda body: body or b"{}")
        if _PAGE.fullmatch(environ["PATH_INFO"]):
            for header in ("HTTP_IF_MODIFIED_SINCE", "HTTP_IF_NONE_MATCH", "HTTP_RANGE"):
                environ.pop(header, None)  # they are about the page without the notice
            return self._changed(environ, start_response, self._with_notice)
        if _STUDY.fullmatch(environ["PATH_INFO"]):
            return self._changed(environ, start_response, _without_fixed_parameters)
        return self._app(environ, start_response)

    def _with_notice(self, page: bytes) -> bytes:
        return page.replace(b"</body>", self._end_of_page)

    def _changed(
        self,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        change: Callable[[bytes], bytes],
    ) -> list[bytes]:
        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            kept = [pair for pair in headers if pair[0].lower() != "content-length"]
            return start_response("200 OK" if status.startswith("204") else status, kept, exc_info)

        pieces = self._app(environ, start)
        try:
            body = b"".join(pieces)
        finally:
            if hasattr(pieces, "close"):
                pieces.close()
        return [body if environ["REQUEST_METHOD"] == "HEAD" else change(body)]


def _without_fixed_parameters(body: bytes) -> bytes:
    """The plots open on the first parameters by name, and are blank if one never changes."""
    if b"union_search_space" not in body:  # an error
        return body
    study = json.loads(body)
    values: dict[str, set[object]] = {}
    for parameter in study["union_search_space"]:
        values.setdefault(parameter["name"], set()).update(_ends(parameter["distribution"]))
    for key in ("union_search_space", "intersection_search_space"):
        study[key] = [parameter for parameter in study[key] if len(values[parameter["name"]]) > 1]
    return json.dumps(study).encode()


def _ends(distribution: Json) -> list[object]:
    if "choices" in distribution:
        return [choice["value"] for choice in distribution["choices"]]
    return [distribution["low"], distribution["high"]]
