"""The sentences that the terminal and the report's first screen share."""

from functools import partial

from fairtune.report.numbers import (
    capital,
    count,
    exact,
    interval,
    level,
    listing,
    percent,
    plural,
    quoted,
    significant,
)
from fairtune.report.study.view import same_trial
from fairtune.report.terms import METRIC_TERMS, UTILITY_TERMS, VERDICTS, method
from fairtune.types import Json


def _sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


class Answer:
    """Each property is plain text, and is empty where there is nothing to say."""

    def __init__(self, result: Json) -> None:
        self._result, self._verdict = result, result["verdict"]
        self._selected: Json = result["selected"] or {}
        self._target, self._data = result["target"], result["data"]
        self._key, self._limit = self._target["metric"], self._target["limit"]
        self._metric, self._utility = METRIC_TERMS[self._key], UTILITY_TERMS[result["utility"]]
        self._useless = self._selected.get("beats_constant") is False

    @property
    def headline(self) -> str:
        return f"{VERDICTS[self._verdict]}: {self.finding}"

    @property
    def finding(self) -> str:
        """The verdict as one sentence, which starts in lower case."""
        if not self._selected:
            return "every trial collapsed or failed, so there is no model."
        if self._verdict == "confirmed":
            claim = "the model meets the fairness target"
        elif not self._selected["tested"]:
            claim = "no model that was tried came within the fairness limit"
        elif self._verdict == "not_met":
            claim = "the model misses the fairness target"
        elif self._selected["bound"] is None:
            claim = "the fairness target could not be tested"
        elif self._within:
            claim = "the model seems to meet the fairness target, but that could be chance"
        else:
            claim = "the model seems to miss the fairness target, but that could be chance"
        if self._useless:
            link = "but it" if self._verdict == "confirmed" else "and the model"
            claim += f", {link} predicts no better than giving everyone the same answer"
        return f"{claim}."

    @property
    def target(self) -> str:
        metric, rule = self._metric, self._target["rule"]
        stated = (
            f"The target is that the {metric.name}, by {listing(self._attributes)}, is "
            f"{metric.at_most} {metric.unit.chosen(self._limit, long=True)}."
        )
        if not rule:
            return stated
        if rule["sets_limit"]:
            return f"{stated} It follows {rule['title']}."
        whose = "fairtune's" if self._limit == rule["limit"] else "this study's"
        return (
            f"{stated} {capital(rule['title'])} asks for this figure but sets no limit: "
            f"{exact(self._limit)} is {whose} choice."
        )

    @property
    def selection(self) -> str:
        """Who counts as selected."""
        target = quoted(self._data["target"])
        if labels := self._data["labels"]:
            favourable = listing([quoted(label) for label in labels["favourable"]])
            return f"A row is selected when the model predicts {favourable} for {target}."
        threshold = significant(self._selected["threshold"]) if self._selected else ""
        return (
            f"A row is selected when its predicted {target} is above the model's threshold"
            f"{threshold and f', {threshold}'}."
        )

    @property
    def evidence(self) -> str:
        """The delivered model's figure, and how sure it is."""
        if not self._selected:
            return (
                "A collapsed model gives nearly everyone the same answer. That meets any limit and "
                "is of no use, so none is delivered."
            )
        rows = count(self._data["parts"]["holdout"])
        looked = self._result["holdout_looks"] > 1
        unseen = "held-out rows" if looked else "rows that played no part in choosing it"
        whose = "model's" if self._selected["tested"] else "fairest model's"
        return _sentences(
            None if self._selected["tested"] else self._best_reached(),
            f"On {rows} {unseen}, the {whose} {self._metric.name} is "
            f"{self._figure(self._value)}{self._worst_pair()}.",
            self._certainty()
            if self._selected["tested"]
            else "It was not tested, so that figure makes no allowance for chance.",
            "The model selects nobody." if self._selects_nobody else None,
        )

    @property
    def cost(self) -> str:
        if not self._selected:
            return ""
        if same_trial(self._result["baseline"], self._selected):
            useful = self._utility.text(self._selected["holdout"][self._result["utility"]])
            already = "The baseline already meets the target. " * (self._verdict == "confirmed")
            return (
                f"{already}Nothing was given up: the delivered model is the baseline, the best "
                f"model with no fairness penalty. Its {self._utility.name} is {useful}."
            )
        pair = self._selected["against_baseline"]
        theirs = pair["metric"]["second"]
        already = theirs is not None and self._metric.allows(theirs, self._limit)
        return _sentences(
            self._compared(
                pair["utility"], "the baseline, the best model with no fairness penalty"
            ),
            f"The baseline's {self._metric.name} is {self._figure(theirs)}"
            + (", which is already within the limit." if already else "."),
        )

    @property
    def incumbent(self) -> str:
        incumbent, unit = self._result["incumbent"], self._metric.unit
        if not incumbent:
            return ""
        pair, unscored = incumbent["delivered_against"], incumbent["rows_unscored"]
        theirs, ends = pair["metric"]["second"], pair["metric"]["interval"]
        judged = ""
        if ends:
            fairer = (ends[0] > 0) == self._metric.floor
            judged = (
                "On this measure the two can't be told apart"
                if ends[0] <= 0 <= ends[1]
                else f"On this measure the delivered model is {'fairer' if fairer else 'less fair'}"
            )
            judged += f" ({self._level} interval of the difference: {interval(ends, unit.bare)})."
        return _sentences(
            self._incumbent_rate(),
            f"It has no score for {plural(unscored, 'row')}, left out here." if unscored else None,
            f"Its {self._metric.name} is {self._figure(theirs)}, against "
            f"{self._figure(pair['metric']['first'])} for the delivered model.",
            judged,
            self._compared(pair["utility"], "today's model"),
        )

    @property
    def settings(self) -> str:
        """γ and λ."""
        calibration = self._result["calibration"]
        if not calibration["covered"]:
            chain = "No trial of the sweep went far enough to turn this limit into γ and λ."
        elif "gamma" in self._result["record"]["settings"]["search"]:
            chain = (
                f"The study sets the cutoff on CvM to γ = {significant(calibration['gamma'])}, "
                f"which translates to a penalty weight of λ = {significant(calibration['lambda'])}."
            )
        elif calibration["lambda"] == 0:
            chain = "On the validation rows the limit calls for no penalty (λ = 0)."
        else:
            chain = (
                f"The limit translates to a cutoff of γ = {significant(calibration['gamma'])} on "
                "CvM, a measure of how much scores depend on group, and to a penalty weight of "
                f"λ = {significant(calibration['lambda'])}."
            )
        if not self._selected:
            return chain
        strength = significant(self._selected["lambda"])
        return f"{chain} The delivered model ({method(self._selected)}) has λ = {strength}."

    @property
    def advice(self) -> str:
        if self._verdict == "confirmed":
            return ""
        if not self._selected:
            return (
                "Check that the features predict the target, and try a weaker penalty "
                "(search.lambda) or, for a rare outcome, model.selection_rate."
            )
        if self._selects_nobody:
            return "Lower model.threshold, or set model.selection_rate."
        if self._selected["holdout"]["selection_rate"] == 1:
            return "Raise model.threshold, or set model.selection_rate."
        if self._selected["tested"] and self._selected["bound"] is None:
            return "Add rows, merge small groups (data.recode) or set fairness.min_group_share."
        if self._verdict == "not_met":
            return _sentences(
                "To get closer, try more trials (search.sweep_trials), a stronger penalty "
                "(search.lambda), another penalty or model family, or a looser limit.",
                None
                if self._result["calibration"]["confirmable"]
                else "But a holdout of this size is too small to confirm this limit, so more rows, "
                "fewer groups or a looser limit come first.",
            )
        needed, rows = self._selected["rows_needed"], self._data["parts"]["holdout"]
        if needed is None:
            return "The estimate is too close to the limit for any realistic holdout to settle it."
        return (
            f"If the estimate held, a holdout of about {count(needed)} rows, in place of "
            f"{count(rows)}, would {'confirm the target' if self._within else 'show a miss'}."
        )

    @property
    def _level(self) -> str:
        return level(self._target["confidence"])

    @property
    def _value(self) -> float | None:
        value: float | None = self._selected["holdout"].get(self._key)
        return value

    @property
    def _selects_nobody(self) -> bool:
        return bool(self._selected["holdout"]["selection_rate"] == 0)

    @property
    def _within(self) -> bool:
        return self._value is not None and self._metric.allows(self._value, self._limit)

    @property
    def _attributes(self) -> list[str]:
        return [quoted(name) for name in self._data["targeted"]]

    def _figure(self, value: float | None) -> str:
        return self._metric.unit.words(value, self._limit)

    def _worst_pair(self) -> str:
        attributes = self._selected["by_attribute"]
        known = {name: row for name, row in attributes.items() if row["value"] is not None}
        if not known or self._value is None:
            return ""
        name = (min if self._metric.floor else max)(known, key=lambda name: known[name]["value"])
        if pair := known[name]["worst_pair"]:
            return f" ({quoted(pair[0])} against {quoted(pair[1])})"
        return f" (for {quoted(name)})" if len(attributes) > 1 else ""

    def _certainty(self) -> str:
        selected, floor = self._selected, self._metric.floor
        if selected["bound"] is None:
            return selected["reason"] or ""
        if self._verdict == "not_met":
            return (
                f"Even allowing for chance it is {'at most' if floor else 'at least'} "
                f"{self._figure(selected['opposite_bound'])}, so at {self._level} confidence it is "
                "outside the limit."
            )
        bound = f"as {'low' if floor else 'high'} as {self._figure(selected['bound'])}"
        if self._verdict == "confirmed":
            return (
                f"Allowing for chance it could be {bound}, which is still within the limit. "
                "A model that truly broke the limit would be confirmed at most "
                f"{level(1 - self._target['confidence'])} of the time."
            )
        if self._within:
            return (
                f"That is within the limit, but allowing for chance it could be {bound} "
                f"({self._level} confidence), which is not."
            )
        low, high = sorted([selected["bound"], selected["opposite_bound"]])
        return (
            "That is outside the limit, but the holdout can't rule out a true figure within it: "
            f"chance allows anything from {self._metric.unit.bare(low, self._limit)} "
            f"to {self._figure(high)} ({self._level} confidence)."
        )

    def _incumbent_rate(self) -> str:
        incumbent = self._result["incumbent"]
        ours = percent(incumbent["delivered_selection_rate"])
        theirs = percent(incumbent["holdout"]["selection_rate"])
        start = f"The model in use today ({quoted(incumbent['column'])}) was set to select"
        if ours == theirs:
            return f"{start} the same {ours} of the same rows."
        return (
            f"{start} {theirs} of the same rows, which is as near to the delivered model's {ours} "
            "as its tied scores allow."
        )

    def _best_reached(self) -> str:
        best = self._selected["validation"].get(self._key)
        if best is None:
            return f"On the validation rows the {self._metric.name} was undefined for every model."
        return (
            f"The best that a usable model reached on the validation rows was {self._figure(best)}."
        )

    def _compared(self, pair: Json, other: str) -> str:
        utility = self._utility
        if pair["difference"] is None:
            return f"{capital(utility.name)} can't be compared with that of {other}."
        cost, ends = utility.cost(pair["first"], pair["second"]), utility.paired_costs(pair)
        ends = ends if cost >= 0 else ends and [-end for end in ends]
        span = interval(ends, partial(utility.change.bare, limit=0))
        spread = f" ({self._level} interval: {span})" if ends else ""
        doubt = ", which could be chance" if ends and min(ends) <= 0 else ""
        change = f"a {'cost' if cost > 0 else 'gain'} of {utility.change.words(abs(cost), 0)}"
        return (
            f"{capital(utility.name)} is {utility.text(pair['first'])}, against "
            f"{utility.text(pair['second'])} for {other}. "
            + (f"That is {change}{spread}{doubt}." if cost else "Nothing was given up.")
        )
