"""A result in a few sentences that a non-specialist understands."""

from fairtune.report.numbers import capital, exact, interval, level, significant
from fairtune.report.study.cautions import cautions
from fairtune.report.study.verdict import Answer
from fairtune.report.study.view import View
from fairtune.report.terms import METRIC_TERMS, UTILITY_TERMS, method
from fairtune.types import Json


def summary(result: Json) -> list[str]:
    """Return the verdict, how sure it is and what it cost, as paragraphs of plain text."""
    answer = Answer(result)
    paragraphs = [
        f"{answer.headline} {answer.target}",
        None if result["data"]["labels"] else answer.selection,
        answer.evidence,
        answer.cost,
        answer.incumbent,
        answer.settings,
        " ".join(cautions(View(result))),
        answer.advice,
    ]
    return list(filter(None, paragraphs))


def calibration_summary(calibration: Json) -> list[str]:
    """Return what the trials say about a limit, as paragraphs of plain text."""
    metric, limit = METRIC_TERMS[calibration["metric"]], calibration["limit"]
    coverage = level(calibration["interval_level"])
    asked = (
        f"Limit: the {metric.name} is {metric.at_most} {metric.unit.chosen(limit, long=True)} "
        f"({calibration['metric']} {'≥' if metric.floor else '≤'} {exact(limit)})."
    )
    if not calibration["covered"]:
        further = "A study with this limit, or with more sweep trials, may get further."
        return [asked, *limit_reading(calibration, coverage), further]
    return [
        asked,
        *([] if calibration["lambda"] == 0 else ["\n".join(_steps(calibration))]),
        *limit_reading(calibration, coverage),
        "These are forecasts from the validation rows. To train a model for this limit and test "
        "it, run a study with it.",
    ]


def limit_reading(answer: Json, coverage: str) -> list[str]:
    """Return in words one of the calibration's answers: the object itself or a row of its table."""
    metric, utility = METRIC_TERMS[answer["metric"]], UTILITY_TERMS[answer["utility"]]
    unit, limit, predicted = metric.unit, answer["limit"], answer["predicted"]
    if not answer["covered"]:
        sentences = [_uncovered(answer)]
    elif answer["lambda"] == 0:
        sentences = [
            f"No penalty is needed (λ = 0): without one, the {metric.name} is already "
            f"{unit.words(predicted['metric'], limit)} on the validation rows, with "
            f"{utility.name} {utility.text(predicted['utility'])}."
        ]
    else:
        cost = utility.cost(predicted["utility"], predicted["utility"] + predicted["utility_cost"])
        price = f"{utility.change.words(cost)} worse than" if cost > 0 else "no worse than"
        span = interval(answer["intervals"]["metric"], unit.bare)
        spread = span and f" ({coverage} interval: {span})"
        sentences = [
            f"At λ = {significant(answer['lambda'])} ({method(answer)}), expect the {metric.name} "
            f"to be {unit.words(predicted['metric'], limit)}{spread}, and {utility.name} "
            f"{utility.text(predicted['utility'])}: {price} the baseline."
        ]
    if not answer["confirmable"]:
        sentences.append(
            "The holdout is too small to confirm this limit: its test needs a margin of "
            f"{unit.words(answer['margin'])}, which is more than the limit leaves."
        )
    return sentences


def _uncovered(answer: Json) -> str:
    unit, aim = METRIC_TERMS[answer["metric"]].unit, answer["aim"]
    opening = "The trials don't cover this limit, so there is no γ or λ for it."
    if answer["fairest"] is None:
        return f"{opening} No penalised trial gave a usable model."
    return (
        f"{opening} To leave room for chance it aims at {unit.words(aim, answer['fairest'])} on "
        f"the validation rows, and the fitted curves end at {unit.words(answer['fairest'], aim)}."
    )


def _steps(answer: Json) -> list[str]:
    unit, utility = METRIC_TERMS[answer["metric"]].unit, UTILITY_TERMS[answer["utility"]]
    ends, coverage = answer["intervals"], level(answer["interval_level"])
    steps = {
        "aim on validation": (unit.text(answer["aim"], answer["limit"]), ""),
        "CvM cutoff γ": (significant(answer["gamma"]), interval(ends["gamma"], significant)),
        "penalty weight λ": (significant(answer["lambda"]), interval(ends["lambda"], significant)),
        utility.name: (
            utility.text(answer["predicted"]["utility"]),
            interval(
                ends["utility"] and list(map(utility.shown, ends["utility"])), utility.unit.text
            ),
        ),
    }
    return [
        f"  {capital(name):<19}{figure:<10}{span and f'({coverage} interval: {span})'}".rstrip()
        for name, (figure, span) in steps.items()
    ]
