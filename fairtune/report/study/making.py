"""How the delivered model was made, and why it is not the one that the search pointed to."""

from fairtune.report.numbers import listing, percent, quoted, sentences, significant
from fairtune.report.study.view import View, method
from fairtune.results.study import SelectedModel

#: Utilities differ by more than noise when they do so by this share of the baseline's gain over a
#: constant, and by more than the interval of the cost reaches.
_APART = 0.1


def chain(view: View) -> str:
    """Give γ and λ."""
    calibration = view.result.calibration
    gamma = f"γ = {significant(calibration.gamma)}"
    weight = f"a penalty weight of λ = {significant(calibration.strength)}"
    if not calibration.covered:
        return "No trial of the sweep went far enough to turn this limit into γ and λ."
    if "gamma" in view.result.record.settings["search"]:
        return f"The study sets the cutoff on CvM to {gamma}, which translates to {weight}."
    if calibration.strength == 0:
        return "On the validation rows the limit calls for no penalty (λ = 0)."
    return (
        f"The limit translates to a cutoff of {gamma} on CvM, a measure of how much scores "
        f"depend on group, and to {weight}."
    )


def recipe(view: View) -> str:
    if not (model := view.selected):
        return ""
    settings = view.result.record.settings["model"]
    steered = ""
    if model.rate_share is not None:
        on = "on their selection rates" if model.rate_share == 1 else "on their scores"
        if 0 < model.rate_share < 1:
            on = f"{percent(model.rate_share, 0)} of it on their selection rates"
        steered = f", and more pressure on each pair of groups as it needed, {on}"
    return sentences(
        f"The delivered model ({method(model)}) was trained with λ = "
        f"{significant(model.strength)}{steered}.",
        None
        if model.mix in (None, 1)
        else f"It applies {percent(model.mix, 0)} of what that training changed in the baseline.",
        f"It corrects the score in {quoted(view.result.record.settings['data'].get('incumbent'))}, "
        "and the claim holds only if that score was made without these rows' outcomes."
        * bool(settings.get("start_from")),
        "Its score was then recalibrated, which changed no decision."
        * bool(settings.get("calibrate")),
    )


def disagreement(view: View) -> str:
    """Say why the progress or the forecast promised another utility, if they did."""
    model, result, utility = view.selected, view.result, view.utility
    if not model or result.chosen_by_user or (ours := model.validation[result.utility]) is None:
        return ""
    last = [
        trial for trial in view.trials if trial.stage == "constrained" and trial.value is not None
    ]
    best = max(last, key=lambda trial: trial.value or 0.0, default=None)
    promised = {
        "the search's best trial": best.utility if best else None,
        "the forecast for this limit": result.calibration.predicted.utility,
    }
    apart = {
        name: figure
        for name, figure in promised.items()
        if figure is not None and abs(figure - ours) > _noise(model)
    }
    if not apart:
        return ""
    others = listing([f"{utility.text(figure)} for {name}" for name, figure in apart.items()])
    return sentences(
        f"On the validation rows its {utility.name} is {utility.text(ours)}, against {others}.",
        _why_less(view) if max(apart.values()) > ours else _why_more(view),
    )


def _noise(model: SelectedModel) -> float:
    pair = model.against_baseline.utility
    low, high = pair.interval or (0.0, 0.0)
    gain = (pair.second or 0.0) - (model.constant_utility or 0.0)
    return max((high - low) / 2, _APART * abs(gain))


def _why_less(view: View) -> str:
    if view.result.verdict != "confirmed":
        return "No more useful model came as near to the limit."
    if any(one.holdout and not one.holdout.passed for one in view.result.candidates):
        return "The next more useful model did not pass the holdout's test."
    return "More useful models had too little chance of passing to be tested."


def _why_more(view: View) -> str:
    if view.result.verdict != "confirmed":
        return "As nothing could be confirmed, no room was left for the test's margin."
    return "Those left more room for chance than the holdout's test turned out to need."
