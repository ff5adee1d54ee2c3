import numpy as np
import pytest
from scipy import stats

from contrasort.algorithms.differences import (
    fisher,
    fit_trend,
    q_values,
    ratio_interval,
    signed_deviance,
    trend_scores,
)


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


def test_a_trend_over_two_dates_is_their_shares_with_katzs_interval():
    trend = fit_trend(np.array([10.0, 30]), np.array([200.0, 200]), np.array([3.0, 90]))
    ratio, spread = 30.5 / 10.5, np.exp(1.959964 * np.sqrt(1 / 10.5 + 1 / 30.5 - 2 / 201))
    expected = 10.5 / 201, 30.5 / 201, ratio / spread, ratio * spread
    assert (trend.start, trend.end, trend.low, trend.high) == pytest.approx(expected, rel=1e-4)
    assert trend.p_value == pytest.approx(stats.chi2_contingency([[10, 190], [30, 170]]).pvalue, rel=0.03)


def test_the_trend_test_holds_for_a_small_group_on_skewed_dates():
    generator = np.random.default_rng(0)
    days, totals = np.unique(generator.exponential(20, 1000).round(), return_counts=True)
    hits = generator.multivariate_hypergeometric(totals, 6, size=20_000)
    scores = np.abs(trend_scores(hits, np.broadcast_to(totals, hits.shape), days))
    passed = hits[scores > stats.norm.isf(0.001)]
    wrong = sum(fit_trend(own, totals, days).p_value < 0.002 for own in passed)
    assert wrong <= 0.002 * len(hits) < len(passed)
