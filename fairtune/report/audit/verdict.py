"""An audit in plain sentences, for the terminal, a notebook and the page's first screen."""

from fairtune.metrics import JOIN
from fairtune.report.numbers import capital, count, exact, level, listing, percent, plural, quoted
from fairtune.report.study.cautions import low_ratio
from fairtune.report.terms import METRIC_TERMS, VERDICTS
from fairtune.spec.rules import RULES
from fairtune.types import Json

#: A larger share of rows exactly on the threshold is worth a caution.
_MANY_TIES = 0.01


def summary(audit: Json) -> list[str]:
    """Return the paragraphs that say what an audit found."""
    answer = AuditAnswer(audit)
    paragraphs = [answer.headline, f"{answer.target} {answer.evidence}".strip(), answer.selection]
    return list(filter(None, [*paragraphs, *answer.cautions, answer.advice]))


def category_name(category: str | None) -> str:
    return "(no category)" if category is None else category


def rate_title(audit: Json) -> str:
    """Return what the rules call the share selected."""
    return "Scoring rate" if audit["selection"]["kind"] == "median" else "Selection rate"


class AuditAnswer:
    """Each property is plain text, and is empty where there is nothing to say."""

    def __init__(self, audit: Json) -> None:
        self._audit, self._target, self._verdict = audit, audit["target"], audit["verdict"]
        self._metric, self._limit = METRIC_TERMS[self._target["metric"]], self._target["limit"]
        self._level = level(self._target["confidence"])

    @property
    def headline(self) -> str:
        return f"{VERDICTS.get(self._verdict, 'No verdict')}: {self.finding}"

    @property
    def finding(self) -> str:
        """The verdict as one sentence, which starts in lower case."""
        audit = self._audit
        subject = "the decisions" if audit["selection"]["kind"] == "decision" else "the scores"
        if self._verdict is None:
            return f"no limit was set, so {subject} are measured and not judged."
        categories, where = audit["categories"] or [], ""
        if categories:
            alike = sum(category["verdict"] == self._verdict for category in categories)
            where = f" in {alike} of the {len(categories)} categories of {quoted(audit['by'])}"
            if alike == len(categories):
                where = f" in every category of {quoted(audit['by'])}"
        if self._verdict == "confirmed":
            return f"{subject} meet the fairness target{where}."
        if self._verdict == "not_met":
            return f"{subject} miss the fairness target{where}."
        if categories:
            return f"the rows can't settle the fairness target{where}."
        if audit["bound"] is None:
            return "the fairness target could not be tested."
        side = "meet" if self._within else "miss"
        return f"{subject} seem to {side} the fairness target, but that could be chance."

    @property
    def target(self) -> str:
        metric, rule = self._metric, RULES.get(self._target["rule"])
        unlimited = ""
        if rule and not rule.sets_limit:
            unlimited = f"{capital(rule.title)} asks for the {metric.name} but sets no limit"
        if self._limit is None:
            return unlimited and f"{unlimited}."
        attributes = listing([quoted(name) for name in self._audit["by_attribute"]])
        stated = (
            f"The target is that the {metric.name}, by {attributes}, is {metric.at_most} "
            f"{metric.unit.chosen(self._limit, long=True)}."
        )
        if unlimited:
            return f"{stated} {unlimited}: {exact(self._limit)} is this audit's choice."
        return f"{stated} It follows {rule.title}." if rule else stated

    @property
    def evidence(self) -> str:
        """The figure, and how sure it is."""
        audit, where = self._audit, "The"
        if audit["categories"]:
            worst = quoted(category_name(audit["worst_category"]))
            where = f"In {worst}, the weakest category, the"
        figure = f"{where} {self._metric.name} is {self._figure(audit['value'])}"
        return " ".join(filter(None, [f"{figure}{self._worst_pair()}.", self._certainty()]))

    @property
    def selection(self) -> str:
        """Who counts as selected, and which true label as favourable."""
        audit, how = self._audit, self._audit["selection"]
        if how["kind"] == "decision":
            condition = " or ".join(map(quoted, how["favourable"][:6])) or "favourable"
            condition += " and so on" * (len(how["favourable"]) > 6)
        else:
            median = "the median of all rows, " * (how["kind"] == "median")
            side = "below" if how["lower_is_favourable"] else "above"
            condition = f"{side} {median}{exact(how['threshold'])}"
        sentence = (
            f"A row counts as selected when {quoted(how['column'])} is {condition}: "
            f"{count(audit['selected'])} of {plural(audit['rows'], 'row')}."
        )
        if (labels := audit["labels"]) and labels["favourable"]:
            favourable = listing([quoted(label) for label in labels["favourable"]])
            sentence += f" In the true labels, {quoted(labels['column'])}, {favourable} "
            sentence += f"{'is' if len(labels['favourable']) == 1 else 'are'} favourable."
        return sentence

    @property
    def cautions(self) -> list[str]:
        """What a reader who stops at the verdict must still know."""
        notes = (self._pooled(), self._ties(), self._left_out(), self._unknown(), self._dropped())
        return list(filter(None, (self._ratio(), *notes)))

    @property
    def advice(self) -> str:
        audit = self._audit
        if self._verdict != "unconfirmed":
            return ""
        if audit["bound"] is None:
            if any(row["in_target"] and not row["rows"] for row in self._worst["groups"]):
                return "Merge small groups (--recode), or leave them out (--min-group-share)."
            return ""
        if (needed := audit["rows_needed"]) is None:
            return "The figure is too close to the limit for any realistic sample to settle it."
        return (
            f"If the figures held, about {count(needed)} rows, in place of "
            f"{count(self._worst['rows'])}, would "
            f"{'confirm the target' if self._within else 'show that it is missed'}."
        )

    @property
    def _worst(self) -> Json:
        """The rows that the verdict's figures are about."""
        audit = self._audit
        named = (c for c in audit["categories"] or () if c["category"] == audit["worst_category"])
        return next(named, audit)

    @property
    def _within(self) -> bool:
        value = self._audit["value"]
        return value is not None and self._metric.allows(value, self._limit)

    def _figure(self, value: float | None) -> str:
        return self._metric.unit.words(value, self._limit)

    def _worst_pair(self) -> str:
        for row in self._audit["by_attribute"].values():
            if row["value"] == self._audit["value"] and (pair := row["worst_pair"]):
                return f" ({quoted(pair[0])} against {quoted(pair[1])})"
        return ""

    def _certainty(self) -> str:
        audit, floor = self._audit, self._metric.floor
        if self._verdict == "not_met":
            return (
                f"Even allowing for chance it is {'at most' if floor else 'at least'} "
                f"{self._figure(audit['opposite'])} ({self._level} confidence)."
            )
        if audit["bound"] is None:
            return str(audit["reason"])
        bound = (
            f"Allowing for chance it could be as {'low' if floor else 'high'} as "
            f"{self._figure(audit['bound'])}"
        )
        if self._verdict == "unconfirmed" and not self._within:
            bound += f", or as {'high' if floor else 'low'} as {self._figure(audit['opposite'])}"
        still = ", which is still within the limit" * (self._verdict == "confirmed")
        return f"{bound} ({self._level} confidence){still}."

    def _ratio(self) -> str:
        parts = self._audit["categories"] or [self._audit]
        ratios = (part["metrics"].get("impact_ratio") for part in parts)
        lowest = min((ratio for ratio in ratios if ratio is not None), default=None)
        return low_ratio(self._verdict, self._target["metric"], lowest)

    def _pooled(self) -> str:
        pooled = self._audit["pooled"]
        if not pooled or pooled["verdict"] != "not_met" or self._verdict == "not_met":
            return ""
        return (
            f"Over all categories together the {self._metric.name} is "
            f"{self._figure(pooled['value'])}, which misses the limit. That happens when groups "
            "fall into categories with different rates, and it is not part of the verdict."
        )

    def _ties(self) -> str:
        ties, rows = self._audit["selection"].get("ties", 0), self._audit["rows"]
        if ties < max(_MANY_TIES * rows, 2):
            return ""
        return (
            f"{plural(ties, 'row')} ({percent(ties / rows)}) score exactly "
            f"{exact(self._audit['selection']['threshold'])}, and count as not selected."
        )

    def _left_out(self) -> str:
        parts = self._audit["categories"] or [self._audit]
        groups = dict.fromkeys(
            quoted(row["group"])
            for part in parts
            for row in part["groups"]
            if row["attribute"] in part["by_attribute"] and row["rows"] and not row["in_target"]
        )
        if not groups:
            return ""
        rows = "a category's rows" if self._audit["categories"] else "the rows"
        return (
            f"Groups with under {level(self._target['min_group_share'])} of {rows} are shown, but "
            f"left out of the figure{' and the verdict' * bool(self._verdict)}: "
            f"{listing(list(groups), 3)}."
        )

    def _unknown(self) -> str:
        unknown = dict(self._audit["unknown"])
        *singles, last = unknown
        if last == JOIN.join(singles):
            del unknown[last]
        parts = [f"{quoted(name)} for {plural(n, 'row')}" for name, n in unknown.items() if n]
        return f"Unknown, and so in no group: {listing(parts)}." if parts else ""

    def _dropped(self) -> str:
        dropped = self._audit["record"]["dropped"]
        parts = [f"{plural(rows, 'row')} ({reason})" for reason, rows in dropped.items()]
        return f"Left out of the audit: {listing(parts)}." if parts else ""
