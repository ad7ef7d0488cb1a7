"""Filling in the templates. Everything that goes into them is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fairtune.report import numbers
from fairtune.report.terms import VERDICTS
from fairtune.version import __version__

_FILTERS = (
    numbers.capital,
    numbers.count,
    numbers.exact,
    numbers.fixed,
    numbers.interval,
    numbers.level,
    numbers.listing,
    numbers.p_value,
    numbers.percent,
    numbers.plural,
    numbers.quoted,
    numbers.significant,
)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairtune.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.globals.update(version=__version__, verdicts=VERDICTS)
    return environment


def render_page(template: str, **context: object) -> str:
    """Return a whole page, from a template that extends ``base.html``."""
    return _environment().get_template(template).render(context)


def macro(template: str, name: str, *arguments: object) -> Markup:
    """Return the HTML that a template's macro makes."""
    return Markup(getattr(_environment().get_template(template).module, name)(*arguments))
