"""The study file."""

from fairtune.spec.fairness import GroupOptions
from fairtune.spec.loading import (
    load_study,
    parse_section,
    parse_study,
    study_from_keywords,
    with_keys,
)
from fairtune.spec.rules import RULES, Rule
from fairtune.spec.study import StudySpec
from fairtune.spec.table import TableOptions
from fairtune.spec.writing import to_toml

__all__ = [
    "RULES",
    "GroupOptions",
    "Rule",
    "StudySpec",
    "TableOptions",
    "load_study",
    "parse_section",
    "parse_study",
    "study_from_keywords",
    "to_toml",
    "with_keys",
]
