"""What can be known to go wrong with a study before anything is trained."""

from fairtune.data.dataset import Dataset
from fairtune.errors import InputError, suggest
from fairtune.metrics import reachable
from fairtune.models import registry as families
from fairtune.models.problem import Rule
from fairtune.search import menu
from fairtune.spec.keys import is_misspelt, unknown_key
from fairtune.spec.study import ModelSection, StudySpec


def check_study(spec: StudySpec, dataset: Dataset) -> list[str]:
    """Raise ``InputError`` for settings that can't work, and return warnings about the rest."""
    check_hyperparameters(spec, len(dataset.train))
    rule = Rule.of(spec)
    return reachable(
        spec.target,
        dataset.train,
        len(dataset.holdout) / len(dataset.train),
        rule.selection_rate if rule.threshold is None else None,
    )


def check_hyperparameters(spec: StudySpec, rows: int) -> None:
    used = menu.families_of(spec)
    known = dict.fromkeys(key for family in used for key in menu.space_of(spec, family, rows))
    for key in spec.model.hyperparameters:
        if key in known:
            continue
        owners = [name for name in families.BUILT_IN if key in families.find(name).space(rows)]
        if owners:
            raise InputError(
                f"model.{key} is a setting of the family {owners[0]!r}, and this study trains "
                f"{' and '.join(map(repr, used))}. Remove it, or change model.family."
            )
        if is_misspelt(key):
            raise InputError(unknown_key("model", key))
        remedy = suggest(key, [*ModelSection.model_fields, *known], most=40)
        raise InputError(f"model.{key} is not a known key. {remedy}")
