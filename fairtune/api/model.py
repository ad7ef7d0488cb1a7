"""A delivered model, for scoring new rows."""

from fairtune.models.saved import SavedModel


class Model:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
