"""Storage URLs: the forms that are accepted, and showing one without its password."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from fairtune.errors import InputError

STORAGE_VARIABLE = "FAIRTUNE_STORAGE"
_DEFAULT = "sqlite:///fairtune.db"
_FORMS = "Use sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
_POSTGRES = {"postgres", "postgresql", "postgresql+psycopg2", "postgresql+psycopg"}
#: A path, and perhaps options for the driver, which are not used.
_SQLITE = re.compile(r"(?s)sqlite(?:\+pysqlite)?://(?:/(.*?)(?:\?\w+=[^/]*)?|.*)")
_PASSWORD = re.compile(r"(?<=://)([^:/]*:)(.*)(?=@)")
_OPTIONS = re.compile(r"(?<!/)/[^/?@]*\?\w+=.*")


def parse(text: str | None) -> URL:
    """Return the URL that ``text``, else the environment, else the default names."""
    text = (text or os.environ.get(STORAGE_VARIABLE) or _DEFAULT).strip()
    if sqlite := _SQLITE.fullmatch(text):
        return _sqlite_file(sqlite[1])
    # A password ends at the last @ before the options. Cut at any other, a part of it or of a
    # password among the options would be shown as the host.
    text = _OPTIONS.sub(lambda found: found[0].replace("@", "%40"), text, count=1)
    text = _PASSWORD.sub(lambda found: found[1] + found[2].replace("@", "%40"), text, count=1)
    try:
        url = make_url(text)
        if url.drivername in _POSTGRES:
            return _postgres(url)
    except (ArgumentError, ValueError):
        # Not quoted: there is no telling which part of it is the password.
        raise InputError(f"The storage URL can't be read as a URL. {_FORMS}") from None
    raise InputError(f"A storage URL can't begin with {url.drivername}://. {_FORMS}")


def _postgres(url: URL) -> URL:
    """Choose the driver, and raise now what it would raise on being given this URL."""
    url = url.set(drivername="postgresql+psycopg2")
    _, arguments = url.get_dialect()().create_connect_args(url)
    if any("\0" in str(value) for value in arguments.values()):
        raise ValueError("libpq takes no NUL")
    return url


def _sqlite_file(path: str | None) -> URL:
    """The path is taken as it is typed. Read as part of a URL, ``%20`` would become a space."""
    if not path or path == ":memory:":
        raise InputError(
            "An SQLite storage must name a file: sqlite:///relative/path.db, with three slashes, "
            "or sqlite:////absolute/path.db, with four."
        )
    return URL.create("sqlite", database=str(Path(path).expanduser().absolute()))


def written(url: URL) -> str:
    """Return the text, password and all, that ``parse`` reads as ``url``."""
    return shown(url) if url.drivername == "sqlite" else url.render_as_string(hide_password=False)


def shown(url: URL) -> str:
    """Return ``url`` for people to read, with every password masked."""
    if url.drivername == "sqlite":
        return f"sqlite:///{url.database}"
    text = url.set(drivername="postgresql").render_as_string(hide_password=True)
    return re.sub(r"(?i)([?&][^=&]*(?:pass|pwd)[^=&]*=)[^&]*", r"\1***", text)
