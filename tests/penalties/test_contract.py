"""What every penalty promises, whichever variant is chosen."""

from dataclasses import replace

import pytest
import torch
from scipy.stats import spearmanr

from fairtune import InputError
from fairtune.penalties import Batch
from tests.penalties.samples import CASES, VARIANTS, biased, build, evaluate, traits

every_case = pytest.mark.parametrize(("variant", "groups"), CASES)


def degenerate(batch):
    rows = len(batch.scores)
    sensitive, nobody = batch.sensitive, -1 if batch.groups else torch.nan
    first = (torch.arange(rows) == 0).to(sensitive.dtype)

    def level(noise):
        return replace(batch, scores=0.5 + noise * batch.scores, hidden=noise * batch.hidden)

    yield "one group", replace(batch, sensitive=torch.zeros_like(sensitive))
    yield "a group of one row", replace(batch, sensitive=first)
    yield "nobody takes part", replace(batch, sensitive=torch.full_like(sensitive, nobody))
    yield "equal scores", level(0)
    yield "nearly equal scores", level(1e-6)
    yield "saturated scores", replace(batch, scores=0 * batch.scores + (sensitive > 0))
    yield "no weight", replace(batch, weights=torch.zeros(rows))
    yield "one weighted row", replace(batch, weights=first.double())
    yield "one label", replace(batch, labels=torch.zeros(rows))
    for few in (0, 1, 2):
        yield f"{few} rows", biased(few, batch.groups, batch.scores.dtype)


@every_case
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_degenerate_batches_give_moderate_values_and_gradients(variant, groups, dtype):
    penalty = build(variant)
    for what, batch in degenerate(biased(40, groups, dtype)):
        value, gradient = evaluate(penalty, batch)
        assert (value.shape, value.dtype) == ((), dtype), what
        assert -1e-5 < value < 1e3, what
        assert (gradient.abs() < 1e3).all(), what
        if what in ("one group", "nobody takes part", "no weight", "one weighted row"):
            assert abs(value) < 1e-5 or (variant.startswith("cvm") and what == "one group"), what


@every_case
def test_unbounded_scores_stay_finite(variant, groups):
    batch = biased(60, groups)
    value, gradient = evaluate(
        build(variant), replace(batch, scores=30 * batch.scores.logit(), bounded=False)
    )
    assert value.isfinite()
    assert gradient.isfinite().all()


@every_case
def test_diverged_scores_show_in_the_value_instead_of_raising(variant, groups):
    batch = biased(40, groups)
    spoilt = replace(batch, scores=batch.scores * torch.nan, hidden=batch.hidden * torch.nan)
    assert evaluate(build(variant), spoilt)[0].isnan()


@pytest.mark.parametrize(
    ("variant", "groups"),
    # An adversary moves between calls, a median is held constant, and literal ties are redrawn.
    [
        (variant, groups)
        for variant, groups in CASES
        if not variant.startswith("adversarial")
        and variant not in ("cs-median", "cs-hidden", "mmd_hidden")
        and (variant, groups) != ("cvm-literal", 3)
    ],
)
def test_the_gradient_is_that_of_the_value(variant, groups):
    batch, penalty = biased(48, groups), build(variant)
    batch = replace(batch, weights=torch.arange(48.0) % 5)

    def value(scores, hidden):
        return penalty(replace(batch, scores=scores, hidden=hidden))

    inputs = (batch.scores, batch.hidden)
    assert torch.autograd.gradcheck(value, inputs, atol=1e-8, rtol=1e-4, fast_mode=True)


def with_bystanders(batch, rows):
    """Append rows with the opposite bias."""
    other = biased(rows, batch.groups)
    return replace(
        batch,
        scores=torch.cat([batch.scores, 1 - other.scores]),
        sensitive=torch.cat([batch.sensitive, other.sensitive]),
        labels=torch.cat([batch.labels, other.labels]),
        hidden=torch.cat([batch.hidden, -other.hidden]),
    )


def settled(variant, batch):
    """Evaluate a new penalty after a few calls, by which an adversary has learnt something."""
    penalty = build(variant)
    for _ in range(3):
        penalty(batch)
    return evaluate(penalty, batch)


@every_case
def test_rows_that_take_no_part_change_nothing(variant, groups):
    batch = biased(300, groups)
    padded = with_bystanders(batch, 20)
    padded.sensitive[300:] = -1 if groups else torch.nan
    value, gradient = settled(variant, padded)
    # ε is relative to all rows, and the order of ties is drawn for all rows.
    tolerance = {"cvm-sharp": 0.05, "cvm-literal": 0.9 if groups else 1e-6}.get(variant, 1e-6)
    assert value.item() == pytest.approx(settled(variant, batch)[0].item(), rel=tolerance)
    assert gradient[300:].abs().max() < 1e-12 < gradient[:300].abs().max()


@every_case
def test_light_rows_get_a_gradient_in_proportion_and_leave_the_value(variant, groups):
    batch = with_bystanders(biased(300, groups), 100)
    results = [
        settled(
            variant,
            replace(batch, weights=torch.ones(400).index_fill(0, torch.arange(300, 400), w)),
        )
        for w in (1e-6, 1e-7)
    ]
    (value, gradient), (lighter_value, lighter_gradient) = results
    assert value.item() == pytest.approx(lighter_value.item(), rel=1e-4)
    light, heavy = gradient[300:] * 1e6, gradient[:300]
    assert (lighter_gradient[300:] * 1e7 - light).norm() < 1e-2 * light.norm()
    assert 0.05 < light.abs().mean() / heavy.abs().mean() < 20


@pytest.mark.parametrize("variant", ["cs", "cvm", "dp", "mi", "mmd", "hgr"])
@pytest.mark.parametrize("heavy_rows", [0, 1])
def test_a_group_of_light_rows_does_not_explode_the_rescaled_gradient(variant, heavy_rows):
    batch = biased(300)
    weights = torch.where(batch.sensitive == 2, 1e-6, 1.0).double()
    weights[(batch.sensitive == 2).nonzero()[:heavy_rows]] = 1
    _, gradient = evaluate(build(variant), replace(batch, weights=weights))
    assert (gradient / weights[:, None]).abs().max() < 50


@every_case
def test_the_global_generator_is_untouched_and_a_seed_repeats(variant, groups):
    batch, state = biased(50, groups), torch.get_rng_state()
    torch.testing.assert_close(settled(variant, batch), settled(variant, batch), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("variant", VARIANTS)
def test_traits_tell_what_is_read(variant):
    batch, claimed = biased(50), traits(variant)
    for field, needed in (("hidden", claimed.needs_hidden), ("labels", claimed.needs_labels)):
        if needed:
            with pytest.raises(InputError, match=field):
                build(variant)(replace(batch, **{field: None}))
        else:
            assert build(variant)(replace(batch, **{field: None})).isfinite()


@pytest.mark.parametrize(
    "variant",
    [name for name in VARIANTS if "adversarial" not in name and name != "cvm-literal"],
)
def test_the_order_is_how_it_grows_with_the_gap(variant):
    rows = 400 if traits(variant).needs_hidden else 20_000
    base = torch.distributions.Normal(0, 1).icdf((torch.arange(rows).double() + 0.5) / rows)
    sensitive = torch.arange(2).repeat_interleave(rows)

    def at(gap):
        logits = torch.cat([base, base + gap])
        labels, hidden = torch.ones(2 * rows), logits[:, None]
        scores = logits.sigmoid() / (30 if variant == "cvm-sharp" else 1)
        return build(variant)(Batch(scores, sensitive, 2, True, labels, hidden=hidden))

    assert (at(0.4) / at(0.2)).log2() == pytest.approx(traits(variant).order, abs=0.15)


@every_case
def test_training_on_a_planted_bias_lowers_the_dependence(variant, groups):
    generator = torch.Generator().manual_seed(0)
    merit, noise, attribute = torch.randn(3, 320, generator=generator)
    if groups:
        sensitive = torch.arange(320) % groups
        attribute = 1.2 * (sensitive - 1.0)
    else:
        sensitive = attribute
    features = torch.stack([merit, attribute], dim=1)
    labels = (merit + attribute + 1.5 * noise > 0).float()
    weights = torch.ones(2, requires_grad=True)

    def forward():
        hidden = features * weights
        return Batch(hidden.sum(1).sigmoid(), sensitive, groups, True, labels, hidden=hidden)

    def dependence():
        return abs(spearmanr(forward().scores.detach(), attribute).statistic)

    penalty, before = build(variant), dependence()
    strength = 3 / max(penalty(forward()).item() for _ in range(10))
    optimiser = torch.optim.Adam([weights], lr=0.05)
    for _ in range(30):
        batch = forward()
        loss = torch.nn.functional.binary_cross_entropy(batch.scores, labels)
        optimiser.zero_grad()
        (loss + strength * penalty(batch)).backward()
        optimiser.step()
    assert dependence() < 0.6 * before
    assert weights[0] > 0.3
