"""The sentences of a study that left its holdout unread."""

from fairtune.report.numbers import count, percent, sentences
from fairtune.report.study.training_summary import chain, recipe
from fairtune.report.study.verdict import StudyVerdict
from fairtune.report.study.view import View
from fairtune.report.verdict import Tile


class UntestedVerdict(StudyVerdict):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self.settings = sentences(chain(view), recipe(view))
        if view.selected:
            self.advice = (
                "When you have settled on a study, run it again without --no-test (in Python, "
                "without test=False). That tests it on the holdout, and in the same storage it "
                "trains nothing again."
            )

    @property
    def finding(self) -> str:
        if not self._result.selected:
            return super().finding
        return "the holdout was not read, so these figures are from the validation rows."

    @property
    def bound_tile(self) -> Tile:
        return "Allowing for chance", "Not tested", "the holdout was not read"

    @property
    def evidence(self) -> str:
        if not self._result.selected:
            return super().evidence
        first = next(iter(self._result.candidates), None)
        return sentences(
            f"On {count(self._view.rows)} validation rows, the model's {self._estimate()}. Those "
            "rows helped to choose it, so they flatter it, and the test may deliver another model.",
            f"A test at {self.level} confidence has a chance of about {percent(first.chance, 0)} "
            "to find a model within the limit."
            if first
            else "No model came within the limit, so a test would confirm nothing.",
        )


def verdict_of(view: View) -> StudyVerdict:
    return (StudyVerdict if view.result.holdout_read else UntestedVerdict)(view)
