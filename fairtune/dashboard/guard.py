"""What optuna-dashboard lacks: a password, a read-only mode and a same-origin policy."""

import base64
import hmac
import ipaddress
import json
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_NOTE = re.compile(r"/api/studies/[0-9]+(/[0-9]+)?/note")
_HOST = re.compile(r"(?:\[([0-9a-f:]+)\]|([a-z0-9.-]+))(?::[0-9]+)?")
_HEADERS = [
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "SAMEORIGIN"),
]


def is_loopback(host: str) -> bool:
    """Tell whether a name or address means this machine, without asking DNS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_only_notice(edit_notes: bool) -> str:
    if edit_notes:
        return "Read-only, except for notes: studies can't be created, renamed or deleted here."
    return (
        "Read-only: studies can't be created, renamed or deleted here. "
        "To edit notes, start the dashboard with --edit-notes."
    )


def answer(
    start_response: StartResponse, status: HTTPStatus, text: str, *headers: tuple[str, str]
) -> list[bytes]:
    """Respond with plain text, in which a study's name can't become markup."""
    plain = ("Content-Type", "text/plain; charset=utf-8")
    start_response(f"{status.value} {status.phrase}", [plain, *headers])
    return [f"{text}\n".encode()]


class Guard:
    """WSGI middleware that lets only reading through, and editing notes if that is allowed."""

    def __init__(self, app: WSGIApplication, *, password: str | None, edit_notes: bool) -> None:
        self._app = app
        self._password = password
        self._edit_notes = edit_notes

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            closed = [pair for pair in headers if not pair[0].lower().startswith("access-control-")]
            return start_response(status, closed + _HEADERS, exc_info)

        if self._password is not None and not _knows(environ, self._password):
            challenge = ("WWW-Authenticate", 'Basic realm="fairtune", charset="UTF-8"')
            why = "Give the dashboard's password, with any user name."
            return answer(start, HTTPStatus.UNAUTHORIZED, why, challenge)
        # A page elsewhere can point its own name at 127.0.0.1, but it can't forge this header.
        if self._password is None and not _asks_for_loopback(environ):
            why = "Without a password, the dashboard answers only as localhost or 127.0.0.1."
            return answer(start, HTTPStatus.FORBIDDEN, why)
        if not self._allows(environ["REQUEST_METHOD"], environ["PATH_INFO"]):
            headers = [("Content-Type", "application/json"), ("Allow", "GET, HEAD")]
            start("405 Method Not Allowed", headers)
            return [json.dumps({"reason": read_only_notice(self._edit_notes)}).encode()]
        environ.setdefault("HTTP_ACCEPT_ENCODING", "")  # optuna-dashboard fails without it
        return self._app(environ, start)

    def _allows(self, method: str, path: str) -> bool:
        if method == "PUT":
            return self._edit_notes and _NOTE.fullmatch(path) is not None
        return method in ("GET", "HEAD")


def _knows(environ: WSGIEnvironment, password: str) -> bool:
    scheme, _, token = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    try:
        given = base64.b64decode(token, validate=True).partition(b":")[2]
    except ValueError:
        return False
    return scheme.lower() == "basic" and hmac.compare_digest(given, password.encode())


def _asks_for_loopback(environ: WSGIEnvironment) -> bool:
    found = _HOST.fullmatch(environ.get("HTTP_HOST", "").lower())
    return found is not None and is_loopback(found[1] or found[2])
