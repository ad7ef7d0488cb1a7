"""Defaults that have changed. A study file that leaves such a key unset still finds its study."""

from fairtune.spec import StudySpec, with_keys
from fairtune.types import Json

#: The default budgets of releases 0.1 and 0.2.
_FIRST = {"baseline_trials": 8, "sweep_trials": 20, "constrained_trials": 16}
_SECOND = {"baseline_trials": 5, "sweep_trials": 12, "constrained_trials": 6}


def _unset(spec: StudySpec, budgets: dict[str, int]) -> Json:
    return {key: n for key, n in budgets.items() if key not in spec.search.model_fields_set}


def with_first_defaults(spec: StudySpec) -> StudySpec:
    """Return ``spec`` with the budgets and the split of release 0.1, where the user set none."""
    return with_keys(spec, _unset(spec, _FIRST) | {"split_shares": spec.data.shares})


def comparison_settings(spec: StudySpec) -> Json:
    """Return the settings whose hash names a comparison, with the budgets of release 0.2."""
    settings = spec.settings()
    return settings | {"search": settings["search"] | _unset(spec, _SECOND)}


def with_stored_budgets(settings: Json, spec: StudySpec, stored: Json) -> Json:
    """Return ``settings`` with each default budget of release 0.2 that a ``stored`` job has."""
    was = stored.get("search", {})
    kept = {key: n for key, n in _unset(spec, _SECOND).items() if was.get(key) == n}
    return settings | {"search": settings["search"] | kept}
