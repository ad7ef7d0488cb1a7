"""Filling in the templates. Everything that goes into them is escaped."""

import re
from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairtune.report import numbers
from fairtune.report.terms import VERDICTS
from fairtune.results.data import FileSummary
from fairtune.version import __version__

#: For the ``facts`` macro: names and their values.
Facts = list[tuple[str, str]]

_FILTERS = ("capital", "count", "exact", "level", "listing", "percent", "plural", "quoted")
#: Characters that hide or reorder the text around them, or that UTF-8 can't hold.
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _visible(value: object) -> object:
    """Spell out what a group's name could use to turn the figures beside it round."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _UNSEEN.sub(lambda found: ascii(found.group())[1:-1], value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairtune.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
        auto_reload=False,
    )
    environment.filters.update({name: getattr(numbers, name) for name in _FILTERS})
    environment.globals.update(version=__version__, verdicts=VERDICTS)
    return environment


def render_page(template: str, **context: object) -> str:
    """Return a whole page, from a template that extends ``base.html``."""
    return _environment().get_template(template).render(context)


def file_facts(files: Iterable[FileSummary]) -> Facts:
    return [
        ("File", f"{file.name}: {numbers.plural(file.rows, 'row')}, SHA-256 {file.sha256}")
        for file in files
    ]


def macro(template: str, name: str, *arguments: object) -> Markup:
    """Return the HTML that a template's macro makes."""
    return Markup(getattr(_environment().get_template(template).module, name)(*arguments))
