"""A study in plain sentences, for the terminal, a notebook and the report's first screen."""

from fairtune.report import samples
from fairtune.report.combinations import combinations_outside
from fairtune.report.numbers import (
    capital,
    count,
    exact,
    level,
    listing,
    quoted,
    sentences,
    significant,
)
from fairtune.report.study.advice import advice
from fairtune.report.study.cautions import study_cautions, without_outcome
from fairtune.report.study.cost import against_baseline, against_incumbent, pricing, profits
from fairtune.report.study.notes import share_selected, traded
from fairtune.report.study.streamed import on_streamed_rows
from fairtune.report.study.testable import among_testable, partial_claim
from fairtune.report.study.training_summary import chain, disagreement, recipe
from fairtune.report.study.view import View
from fairtune.report.verdict import FOUR_FIFTHS, Tile, VerdictWriter

_MEANINGS = {
    "neg_mse": "RMSE is the typical size of a prediction's error.",
    "neg_deviance": "Deviance is the error of the predictions, as the model's loss measures it.",
    "gini": "The Gini index is 0 if the predictions do not sort low outcomes from high ones.",
}


class StudyVerdict(VerdictWriter):
    subject, sample = "model", "holdout"

    def __init__(self, view: View) -> None:
        cautions = study_cautions(view)
        super().__init__(view.judgement, view.result.target, cautions, view.coverage, view.findings)
        self._view, self._result, self._data = view, view.result, view.data
        self._holdout = view.selected.holdout if view.selected else {}
        self.cost, self.incumbent = against_baseline(view), against_incumbent(view)
        self.profit, self.pricing = profits(view), pricing(view)
        groups = view.selected.groups if view.selected else []
        self.combinations = combinations_outside(
            groups, view.data.sensitive, view.result.target, "fairness.intersect"
        )
        flattered = self._data.memorised_start
        self.settings = sentences(
            chain(view), recipe(view), "" if flattered else disagreement(view)
        )
        useless = any(caution.kind == "useless_model" for caution in self.cautions)
        self.advice = "" if flattered else advice(view, useless=useless)
        self.pairs = self._against_reference(groups)
        self.pairs = self.pairs and "Without strata: " * bool(self.strata) + self.pairs

    def summary(self) -> list[str]:
        """Return the verdict, how sure it is and what it cost, as paragraphs."""
        paragraphs = [
            f"{self.headline} {self.requirement}",
            *self.caution_lines,
            None if self._data.labels and not self._view.select_within else self._selection(),
            self.evidence,
            self.combinations,
            self.pooling,
            self.pairs,
            self.cost,
            self.profit,
            self.pricing,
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
        which = "on the search's final path" if self._view.passed_over else "that was tried"
        untested = f"no model {which} came within the fairness limit"
        untested += "s together" * bool(self.limits)
        if self._best_reached() is None:
            untested = f"the {self.metric.noun} could not be measured for any model"
        judged = model.tested or self._result.chosen_by_user
        claim = self.coverage.scope + self._claim() if judged else untested
        if self._result.is_withdrawn:
            return "the model passed on a sample, but is outside the limit on the whole table."
        if self._data.memorised_start and self.test.verdict == "unconfirmed":
            return "the model starts from a score that seems to have seen these rows."
        if model.beats_constant is False:
            link = (
                "but it"
                if self._within and claim.endswith(("limit", "limits"))
                else "and the model"
            )
            claim += f", {link} predicts no better than giving everyone the same answer"
        return f"{claim}."

    @property
    def requirement(self) -> str:
        rule = self._result.target.rule
        whose = "fairtune's" if rule and self.limit == rule.limit else "this study's"
        if not (loss := self._view.allowed_loss):
            return self._stated(rule, whose)
        return sentences(
            f"{self._stated(rule, whose)} That is the tightest limit that was expected to cost no "
            f"more than {exact(loss)} in {self._result.utility}.",
            "It is below four-fifths."
            * (self.metric.name == "impact_ratio" and self._view.limit < FOUR_FIFTHS),
        )

    @property
    def bound_tile(self) -> Tile:
        among = self._result.selected and self._result.selected.among_testable
        if not among or among.bound is None or self._missed:
            return super().bound_tile
        sure = f"a one-sided bound at {self.level} confidence, for those groups only"
        return "At worst, among the larger groups", self.unit.text(among.bound, self.limit), sure

    @property
    def definitions(self) -> str:
        """The first screen's small print."""
        weight = self._data.weight
        return sentences(
            self.meanings,
            "The adverse impact ratio is one group's selection rate over its reference's."
            * bool(self.pairs),
            self._selection(),
            _MEANINGS.get(self._result.utility),
            self._payoffs(),
            self._data.exposure
            and f"Predictions are per unit of {quoted(self._data.exposure)}, and each row counts "
            "in proportion to it.",
            "The holdout is the rows that this study kept back for the test.",
            self._looks(),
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
        if model.tested or self._result.chosen_by_user:
            whole = sentences(f"{on}, the model's {self._estimate()}.", self._certainty(), nobody)
            if self.findings:
                return whole
            if model.among_testable and not self._missed:
                return sentences(
                    f"{on},",
                    among_testable(self._view, model),
                    self._risk() * bool(model.confirmed_groups),
                    f"With every group counted, the {self._estimate()}, which was not tested.",
                    nobody,
                )
            return sentences(whole, capital(among_testable(self._view, model)))
        best = self._best_reached()
        which = "model on that path" if self._view.passed_over else "usable model"
        return sentences(
            f"On the validation rows the {self.metric.noun} was undefined for every model."
            if best is None
            else f"The best that a {which} reached on the validation rows was "
            f"{self._figure(best)}{' of the gap that its worst limit allows' * bool(self.limits)}.",
            f"{on}, the delivered model's {self._estimate()}.",
            model.reason
            if self.test.value is None
            else "It was not tested, so that figure makes no allowance for chance.",
            nobody,
        )

    @property
    def notes(self) -> list[str]:
        """What is worth knowing beside the verdict, but casts no doubt on it."""
        data, model = self._data, self._result.selected
        lacking, many = without_outcome(self._view)
        notes = [
            samples.of_study(data.sample),
            on_streamed_rows(self._view),
            share_selected(self._view),
            self._scoring(model.scoring_groups if model else None),
            self._unprotected(),
            "" if many else lacking,
            self._low_ratio([self._holdout.get("impact_ratio")]),
            self._unknown({name: data.unknown[name] for name in data.sensitive}, data.rows),
            traded(self._view),
        ]
        return list(filter(None, notes))

    def _claim(self) -> str:
        """A model may lack a bound because another had the study's one try."""
        if claim := partial_claim(self._view):
            return claim
        tests = [one.holdout for one in self._result.candidates if one.holdout]
        is_spent = tests and not any(test.passed for test in tests)
        is_spent = is_spent and any(test.bound is not None for test in tests)
        is_useless = self._result.selected and self._result.selected.beats_constant is False
        if is_useless and self.test.bound is None and self._within:
            return "the model seems to meet the fairness limit"
        if is_spent and self.test.bound is None and self._within and not self._data.copies:
            return "the model seems to meet the fairness limit, but the test did not show it"
        return super()._claim()

    def _risk(self) -> str:
        """The stated risk is that of one look. A later look has its share of a larger one."""
        result = self._result
        if result.holdout_looks == 1:
            return super()._risk()
        own: float = result.record.settings["fairness"]["confidence"]
        return (
            f"This was look {count(result.holdout_looks)} at these people, so the test was "
            f"made at {self.level} confidence in place of {level(own)}."
        ) * (own != self.confidence)

    def _best_reached(self) -> float | None:
        """Return the fairest figure of a usable model on validation."""
        reached = [trial.metric for trial in self._view.trials if not trial.collapsed]
        on_path = [one.validation["metric"] for one in self._result.alternatives]
        reached = on_path if self._view.passed_over else reached + on_path
        return min((one for one in reached if one is not None), key=self.metric.gap, default=None)

    def _payoffs(self) -> str:
        if not (payoff := self._data.payoff):
            return ""
        good, bad = (
            quoted(one) if isinstance(one, str) else exact(one)
            for one in (payoff["good"], payoff["bad"])
        )
        return (
            f"Profit is the mean over all rows: selecting one earns {good} if its outcome is "
            f"favourable, and {bad} if not."
        )

    def _looks(self) -> str:
        """Claim only what is known of earlier looks. Those on record are a caution."""
        if self._result.holdout_looks > self._result.holdout_read:
            return ""
        if self._result.earlier_looks_known:
            return "This storage has no record of an earlier look at them."
        return "Whether an earlier study looked at them can't be known."

    def _selection(self) -> str:
        target, model = quoted(self._data.target), self._result.selected
        if column := self._view.select_within:
            end = "lowest" if self._data.lower_is_favourable else "highest"
            rate = level(self._result.record.settings["model"]["selection_rate"])
            return (
                f"Each value of {quoted(column)} has its own threshold, which selects the {rate} "
                f"of its rows with the {end} scores. Rare and unseen values share one."
            )
        if labels := self._data.labels:
            favourable = listing([quoted(label) for label in labels.favourable])
            return f"A row is selected when the model predicts {favourable} for {target}."
        at = f", {significant(model.threshold)}" if model else ""
        side = "below" if self._data.lower_is_favourable else "above"
        rule = f"A row is selected when its predicted {target} is {side} the model's threshold{at}."
        if self._data.lower_is_favourable is None:
            return f"{rule} The study does not say whether that is what a person wants."
        return rule
