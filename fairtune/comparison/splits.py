"""The repeated splits of a table."""

from fairtune.spec import StudySpec, with_keys

_SEEDS = 2**31


def is_fixed(spec: StudySpec) -> bool:
    """Tell whether a column decides the split, so that repeats differ only in the models' seeds."""
    return bool(spec.data.split or spec.data.split_time)


def split_specs(spec: StudySpec, splits: int) -> list[StudySpec]:
    """Return the study for each distinct split. The first has the study's own seed."""
    seeds = range(spec.data.split_seed, spec.data.split_seed + (1 if is_fixed(spec) else splits))
    return [with_keys(spec, {"split_seed": seed % _SEEDS}) for seed in seeds]
