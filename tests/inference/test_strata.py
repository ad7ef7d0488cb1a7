from dataclasses import replace

import numpy as np
import pytest

from benchmarks.populations import Applicants, Groups
from fairtune.bounds.effective_size import Rates
from fairtune.fairness.catalogue import measure
from fairtune.fairness.limit import Limit
from fairtune.inference.assessment import assess
from fairtune.inference.forecasts import forecast
from fairtune.inference.power import size_warnings
from fairtune.metrics.strata import Strata
from tests.support.outcomes import group_table

GAP = Limit("dp_gap", 0.2)
POPULATION = Applicants(Groups((8000, 2000), (0.45, 0.3)), noise=0.4, unlabelled=0.2)


def parts(table, shares=(0.1, 0.4), validation=(0.1, 0.1), seed=0):
    """Return a validation part and a holdout with these shares of each group."""
    codes, draws = (
        table.sensitive[0].codes,
        np.random.default_rng([1, seed, 1]).random(len(table.scores)),
    )
    held = draws < np.array(shares)[codes]
    return part(table, draws > 1 - np.array(validation)[codes], held), part(table, held, held)


def part(table, rows, held):
    strata = Strata.of(table.sensitive, table.labels, table.task, table.weights).holding_out(held)
    taken = replace(table, strata=strata).take(rows)
    return replace(taken, weights=taken.strata.standing_for(taken.weights))


def rates_of(outcomes):
    cohort = GAP.kind.cohorts(outcomes)[0]
    return Rates.of(cohort, cohort.selected, 0.05)


@pytest.fixture(scope="module")
def table():
    return POPULATION.draw(np.random.default_rng(0))


def test_rate_and_variance_are_those_of_the_textbook_for_two_phases(table):
    holdout = parts(table)[1]
    whole, seen = (
        np.nan_to_num(o.labels, nan=2)[o.sensitive[0].codes == 1] for o in (table, holdout)
    )
    hits = holdout.selected[holdout.sensitive[0].codes == 1]
    shares = np.bincount(whole.astype(int)) / len(whole)
    sizes = np.bincount(seen.astype(int))
    by_stratum = np.bincount(seen.astype(int), hits) / sizes
    rate = shares @ by_stratum
    variance = shares**2 @ (by_stratum * (1 - by_stratum) / sizes)
    variance += shares @ (by_stratum - rate) ** 2 / len(whole)
    found = rates_of(holdout)
    assert found.rates[1] == pytest.approx(rate)
    assert found.sizes[1] == pytest.approx(rate * (1 - rate) / variance, rel=0.02)
    assert found.sizes[1] > 1.2 * len(hits)


def test_the_scale_of_the_weights_changes_nothing(table):
    holdout = parts(table)[1]
    rescaled = replace(holdout, weights=holdout.weights / 37)
    assert assess(GAP, rescaled).bound == pytest.approx(assess(GAP, holdout).bound)


@pytest.mark.parametrize("weights", [None, "random", "informative"])
def test_the_standard_error_is_that_of_tables_drawn_afresh(weights):
    population = replace(POPULATION, groups=Groups((1500, 1500), (0.45, 0.3), weights=weights))
    random = np.random.default_rng(1)
    found = [rates_of(parts(population.draw(random), (0.3, 0.3), seed=s)[1]) for s in range(300)]
    rates, sizes = np.array([one.rates for one in found]), np.array([one.sizes for one in found])
    assert rates.mean(axis=0) == pytest.approx([0.45, 0.3], abs=0.008)
    assert ((rates - [0.45, 0.3]) / np.sqrt(rates * (1 - rates) / sizes)).std(
        axis=0
    ) == pytest.approx(0.95, abs=0.17)


def test_unequal_shares_still_describe_the_table(table):
    holdout, others = parts(table)[1], POPULATION.draw(np.random.default_rng(5))
    for row, rate in zip(group_table(holdout, 0.99), (0.45, 0.3), strict=True):
        assert row["selection_rate_interval"][0] < rate < row["selection_rate_interval"][1]
    assert group_table(holdout)[1]["share"] == pytest.approx(table.sensitive[0].codes.mean())
    for name in ("accuracy", "selection_rate"):
        assert measure(holdout)[name] == pytest.approx(measure(others)[name], abs=0.025)


@pytest.mark.parametrize("metric", ["dp_gap", "impact_ratio", "ks_gap", "smd"])
def test_a_stratum_that_the_holdout_lacks_is_taken_at_its_worst(table, metric):
    # Only the second group's favourable rows are tested, and they hide the whole gap.
    held = (table.sensitive[0].codes == 0) | (table.labels == 1)
    target = Limit(metric, POPULATION.truth(metric))
    found = assess(target, part(table, held, held))
    assert not found.passed
    assert not found.broken


def test_one_row_does_not_settle_a_large_stratum(table):
    unlabelled = np.isnan(table.labels) & (table.sensitive[0].codes == 1)
    held = ~unlabelled
    held[np.flatnonzero(unlabelled)[0]] = True
    assert rates_of(part(table, held, held)).sizes[1] < 40


@pytest.mark.parametrize("metric", ["dp_gap", "impact_ratio", "eo_gap", "ks_gap", "smd"])
def test_the_forecast_knows_the_holdout_stratum_by_stratum(table, metric):
    validation, holdout = parts(table, (0.3, 0.5), (0.4, 0.15))
    target, ratio = Limit(metric, 0.5), len(holdout.scores) / len(validation.scores)
    found = assess(target, holdout)
    margin = abs(found.bound - found.value)
    assert forecast(target, validation, ratio).margin == pytest.approx(margin, rel=0.15)
    assert forecast(target, replace(validation, strata=None), ratio).margin > 1.4 * margin


def test_the_warning_counts_the_rows_that_the_holdout_will_have(table):
    target = Limit("dp_gap", 0.06)
    validation, holdout = parts(table, (0.3, 0.5), (0.3, 0.02))
    assert size_warnings(target, validation, len(holdout.scores) / len(validation.scores)) == []
    validation, holdout = parts(table, (0.3, 0.02), (0.3, 0.5))
    (warning,) = size_warnings(target, validation, len(holdout.scores) / len(validation.scores))
    assert f"about {holdout.sensitive[0].codes.sum()} rows" in warning
