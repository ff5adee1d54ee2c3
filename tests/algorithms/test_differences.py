import numpy as np
import pytest
from scipy import stats

from contrasort.algorithms.claims import Claim
from contrasort.algorithms.differences import (
    fisher,
    q_values,
    ratio_interval,
    signed_deviance,
    trend,
    trend_scores,
)
from contrasort.algorithms.mix import beyond_the_mix
from contrasort.algorithms.wobble import Wobble, estimate_wobble


@pytest.mark.parametrize("counts", [(7, 34, 1, 34), (0, 12, 30, 90), (3, 3, 2, 500), (400, 2000, 900, 3000)])
def test_two_shares_are_compared_as_scipy_does(counts):
    hits, total, others, rest = counts
    table = [[hits, total - hits], [others, rest - others]]
    tail = min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater"))
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    arrays = np.array(counts, float)[:, None]

    assert fisher(*arrays) == pytest.approx(2 * tail, rel=1e-6, abs=0)
    assert signed_deviance(*arrays) == pytest.approx(g if hits / total > others / rest else -g)


def test_q_values_are_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(30) ** 4
    assert q_values(30 * p_values) == pytest.approx(stats.false_discovery_control(p_values))
    assert q_values([0.03 / 0.75, 0.03 / 0.25]) == pytest.approx([0.04, 0.06])


def test_the_interval_of_a_ratio_is_katzs_at_large_counts():
    expected = stats.contingency.relative_risk(600, 2000, 900, 9000).confidence_interval()
    assert ratio_interval(600, 2000, 900, 9000) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("share", "baseline"), [(0.3, 0.05), (0.1, 0.1), (0.5, 0.9)])
def test_the_interval_of_a_ratio_covers_at_small_counts(share, baseline):
    chances = np.outer(stats.binom.pmf(range(16), 15, share), stats.binom.pmf(range(41), 40, baseline))
    low, high = np.array([ratio_interval(a, 15, b, 40) for a, b in np.ndindex(chances.shape)]).T
    assert 0.93 < chances.ravel()[(low <= share / baseline) & (share / baseline <= high)].sum() < 0.98


def test_the_trend_score_is_the_correlation_of_the_rows_less_half_a_step():
    hits, totals, days = np.array([2, 5, 9, 14]), np.array([40, 50, 45, 42]), np.array([0.0, 1, 5, 9])
    member = np.concatenate([np.arange(total) < own for own, total in zip(hits, totals, strict=True)])
    dates = np.repeat(days, totals)
    excess = dates[member].sum() - hits.sum() * dates.mean()
    expected = np.corrcoef(member, dates)[0, 1] * np.sqrt(len(dates) - 1) * (excess - 0.5) / excess
    assert trend_scores(hits[None], totals[None], days) == pytest.approx(expected)


def test_a_trend_over_two_dates_is_their_odds_ratio():
    deviance, p_value, slope = trend(np.array([10.0, 30]), np.array([200.0, 200]), np.array([3.0, 90]))
    table = [[10, 190], [30, 170]]
    assert slope == pytest.approx(np.log(30 * 190 / (170 * 10)) / 87, rel=1e-4)
    assert deviance == pytest.approx(stats.chi2_contingency(table, False, "log-likelihood").statistic)
    assert p_value == pytest.approx(stats.chi2_contingency(table).pvalue, rel=0.2)


@pytest.mark.parametrize("periods", [12, 52])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_the_wobble_is_found_beside_a_trend_and_a_peak(periods, spread):
    generator, totals = np.random.default_rng(0), np.full(periods, 2000)
    odds = generator.normal(-3, spread, (40, periods))
    odds[0] += np.linspace(0, 2, periods)
    odds[1, 5:7] += 2
    found = estimate_wobble(generator.binomial(totals, 1 / (1 + np.exp(-odds))).astype(float), totals)
    assert [own.variance for own in found[:3]] == pytest.approx([spread**2] * 3, rel=0.35, abs=0.005)


def test_a_wobble_adds_its_variance_over_the_periods_on_each_side():
    later, totals = np.arange(10) >= 8, np.full(10, 100.0)
    # A change of 1 with a deviance of 25 has the binomial variance 0.04.
    assert Wobble(0.09).dispersion(25, 1, later, totals) == pytest.approx(1 + 0.09 * (1 / 8 + 1 / 2) / 0.04)
    assert Wobble(0.09, 5).p_value(18, 2) == pytest.approx(2 * stats.t.sf(3, 20))


def test_within_another_columns_values_the_test_is_mantel_and_haenszels():
    # Each stratum's rows: in the group and late, not in it and late, in it and early, neither.
    tables = np.array([[9, 11, 20, 80], [90, 10, 14, 6]])
    strata, cell = np.divmod(np.repeat(np.arange(8), tables.ravel()), 4)
    late = np.array([False, True])
    claim = Claim(0, "trend", 1, late, late | True, late, ~late, deviance=1)
    a, b, c, d = tables.T
    size = tables.sum(axis=1)
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (size**2 * (size - 1))).sum()
    statistic = ((a - (a + b) * (a + c) / size).sum() - 0.5) ** 2 / variance

    found = beyond_the_mix(claim, cell % 2 == 0, (cell < 2).astype(int), [strata])
    assert found == pytest.approx(stats.chi2.sf(statistic, 1))


def test_the_trend_test_holds_for_a_small_group_on_skewed_dates():
    generator = np.random.default_rng(0)
    days, totals = np.unique(generator.exponential(20, 1000).round(), return_counts=True)
    hits = generator.multivariate_hypergeometric(totals, 6, size=20_000)
    scores = np.abs(trend_scores(hits, np.broadcast_to(totals, hits.shape), days))
    passed = hits[scores > stats.norm.isf(0.001)]
    wrong = sum(trend(own, totals, days)[1] < 0.002 for own in passed)
    assert wrong <= 0.002 * len(hits) < len(passed)
