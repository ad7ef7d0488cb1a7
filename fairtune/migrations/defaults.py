"""Defaults that have changed. A study file that leaves such a key unset still finds its study."""

from fairtune.spec.study import StudySpec
from fairtune.types import Json

#: The values of release 0.2.
_EARLIER: Json = {
    "search": {"baseline_trials": 5, "sweep_trials": 12, "constrained_trials": 6},
}


def earlier_defaults(spec: StudySpec) -> Json:
    """Return, by section, the earlier value of each key that ``spec`` leaves unset."""
    return {
        section: {k: v for k, v in keys.items() if k not in getattr(spec, section).model_fields_set}
        for section, keys in _EARLIER.items()
    }


def with_earlier_defaults(spec: StudySpec) -> Json:
    """Return the settings that release 0.2 gave ``spec``. A comparison is named by their hash."""
    settings = spec.settings()
    return settings | {key: settings[key] | own for key, own in earlier_defaults(spec).items()}


def as_stored(settings: Json, earlier: Json, stored: Json) -> Json:
    """Return ``settings`` with those ``earlier`` values that the ``stored`` settings have."""
    return settings | {
        section: settings[section] | {k: v for k, v in keys.items() if stored[section].get(k) == v}
        for section, keys in earlier.items()
        if section in stored
    }
