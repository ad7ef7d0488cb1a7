"""A study in plain sentences, for the terminal, a notebook and the report's first screen."""

from fairtune.report.cautions.study import study_cautions, without_outcome
from fairtune.report.numbers import count, listing, quoted, sentences, significant
from fairtune.report.study.cost import against_baseline, against_incumbent, profits
from fairtune.report.study.notes import share_selected, traded
from fairtune.report.study.view import View, method
from fairtune.report.verdict import VerdictWriter


class StudyVerdict(VerdictWriter):
    subject, sample = "model", "holdout"

    def __init__(self, view: View) -> None:
        super().__init__(view.judgement, view.result.target, study_cautions(view), view.coverage)
        self._view, self._result, self._data = view, view.result, view.data
        self._holdout = view.selected.holdout if view.selected else {}
        self.cost, self.incumbent = against_baseline(view), against_incumbent(view)
        self.profit = profits(view)
        self.pairs = self._against_reference(view.selected.groups if view.selected else [])

    def summary(self) -> list[str]:
        """Return the verdict, how sure it is and what it cost, as paragraphs."""
        paragraphs = [
            f"{self.headline} {self.target}",
            *self.caution_lines,
            None if self._data.labels else self._selection(),
            self.evidence,
            self.pairs,
            self.cost,
            self.profit,
            self.incumbent,
            self.settings,
            *self.notes,
            self.advice,
        ]
        return list(filter(None, paragraphs))

    @property
    def finding(self) -> str:
        if not (model := self._result.selected):
            return "every trial collapsed or failed, so there is no model."
        untested = "no model that was tried came within the fairness limit"
        claim = self.coverage.scope + self._claim() if model.tested else untested
        if model.beats_constant is False:
            link = "but it" if self.test.verdict == "confirmed" else "and the model"
            claim += f", {link} predicts no better than giving everyone the same answer"
        return f"{claim}."

    @property
    def target(self) -> str:
        rule = self._result.target.rule
        whose = "fairtune's" if rule and self.limit == rule.limit else "this study's"
        return self._target(rule, whose)

    @property
    def definitions(self) -> str:
        """The first screen's small print."""
        weight = self._data.weight
        return sentences(
            f"The {self.metric.noun} is {self.meaning}.",
            self._selection(),
            None if self._data.labels else "RMSE is the typical size of a prediction's error.",
            "The holdout is the rows that this study kept back for the test.",
            "No earlier look at them is on record, but one from another storage, or from a study "
            "without a storage, would not be." * (self._result.holdout_looks <= 1),
            "Rows without an outcome count in the fairness test, and not in the "
            f"{self._view.utility.name}." * bool(self._data.rows_unlabelled),
            weight and f"Rows are weighted by {quoted(weight)}.",
            "Differences are taken before rounding.",
        )

    @property
    def evidence(self) -> str:
        """The delivered model's figure, and how sure it is."""
        if not (model := self._result.selected):
            return (
                "A collapsed model gives nearly everyone the same answer. That meets any limit and "
                "is of no use, so none is delivered."
            )
        on = f"On {count(self._data.parts.holdout)} held-out rows"
        nobody = "The model selects nobody." * (model.holdout["selection_rate"] == 0)
        if model.tested:
            return sentences(f"{on}, the model's {self._estimate()}.", self._certainty(), nobody)
        best = model.validation.get(self.metric.name)
        return sentences(
            f"On the validation rows the {self.metric.noun} was undefined for every model."
            if best is None
            else "The best that a usable model reached on the validation rows was "
            f"{self._figure(best)}.",
            f"{on}, the fairest model's {self._estimate()}.",
            "It was not tested, so that figure makes no allowance for chance.",
            nobody,
        )

    @property
    def settings(self) -> str:
        """γ and λ."""
        calibration, model = self._result.calibration, self._result.selected
        gamma = f"γ = {significant(calibration.gamma)}"
        weight = f"a penalty weight of λ = {significant(calibration.strength)}"
        if not calibration.covered:
            told = "No trial of the sweep went far enough to turn this limit into γ and λ."
        elif "gamma" in self._result.record.settings["search"]:
            told = f"The study sets the cutoff on CvM to {gamma}, which translates to {weight}."
        elif calibration.strength == 0:
            told = "On the validation rows the limit calls for no penalty (λ = 0)."
        else:
            told = (
                f"The limit translates to a cutoff of {gamma} on CvM, a measure of how much scores "
                f"depend on group, and to {weight}."
            )
        if not model:
            return told
        return (
            f"{told} The delivered model ({method(model)}) has λ = {significant(model.strength)}."
        )

    @property
    def notes(self) -> list[str]:
        """What is worth knowing beside the verdict, but casts no doubt on it."""
        data, model = self._data, self._result.selected
        lacking, many = without_outcome(self._view)
        notes = [
            share_selected(self._view),
            self._scoring(model.scoring_groups if model else None),
            self._unprotected(),
            "" if many else lacking,
            self._low_ratio([self._holdout.get("impact_ratio")]),
            self._unknown({name: data.unknown[name] for name in data.sensitive}, data.rows),
            traded(self._view),
        ]
        return list(filter(None, notes))

    @property
    def advice(self) -> str:
        if self.test.verdict == "confirmed":
            return ""
        if not (model := self._result.selected):
            return (
                "Check that the features predict the target, and try a weaker penalty "
                "(search.lambda) or, for a rare outcome, model.selection_rate."
            )
        if (rate := model.holdout["selection_rate"]) in (0, 1):
            return f"{'Raise' if rate else 'Lower'} model.threshold, or set model.selection_rate."
        if model.tested and model.bound is None:
            return "Add rows, merge small groups (data.recode) or set fairness.min_group_share."
        if self.test.verdict == "unconfirmed":
            return self._more_rows(self._data.parts.holdout)
        return sentences(
            "To get closer, try more trials (search.sweep_trials), a stronger penalty "
            "(search.lambda), another penalty or model family, or a looser limit.",
            "But a holdout of this size is too small to confirm this limit, so more rows, fewer "
            "groups or a looser limit come first." * (not self._result.calibration.confirmable),
        )

    def _selection(self) -> str:
        target, model = quoted(self._data.target), self._result.selected
        if labels := self._data.labels:
            favourable = listing([quoted(label) for label in labels.favourable])
            return f"A row is selected when the model predicts {favourable} for {target}."
        at = f", {significant(model.threshold)}" if model else ""
        return f"A row is selected when its predicted {target} is above the model's threshold{at}."
