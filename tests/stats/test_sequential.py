import numpy as np
import pytest
from scipy import stats

from liftwatch.stats.power import fixed_sample_size
from liftwatch.stats.sequential import boundaries, share_spent
from liftwatch.stats.split import anytime_p, chi_square_p, split_changes


def test_obrien_fleming_spending_gives_the_published_boundaries():
    time = np.arange(1, 6) / 5
    spent = 4 * stats.norm.sf(stats.norm.isf(0.0125) / np.sqrt(time))
    found = boundaries(time[None], np.diff(spent, prepend=0)[None])[0]
    assert found == pytest.approx([4.8769, 3.3570, 2.6803, 2.2898, 2.0310], abs=1e-3)


@pytest.mark.parametrize(
    "daily", [np.ones(28), 0.7 ** np.arange(28), np.ones(120), np.resize([1.0, 0, 0, 5], 28), 1.5 ** np.arange(14)]
)
def test_random_walks_cross_as_often_as_alpha_was_spent(daily):
    walks, spent = 200_000, 0.05 * share_spent(np.arange(1, len(daily) + 1) / 28)
    bounds = boundaries(daily.cumsum()[None], np.diff(spent, prepend=0)[None])[0]
    steps = np.random.default_rng(1).standard_normal((walks, len(daily)), dtype=np.float32) * np.sqrt(
        daily, dtype=np.float32
    )
    crossed = (np.abs(steps.cumsum(axis=1)) > bounds * np.sqrt(daily.cumsum())).any(axis=1).sum()
    assert crossed <= stats.binom.ppf(0.999, walks, spent[-1])
    assert crossed >= stats.binom.ppf(0.001, walks, 0.9 * spent[-1])  # looks with no new data err on the safe side


def test_alpha_is_spent_as_designed():
    assert share_spent(np.array([0.5, 1, 2, 3])) == pytest.approx([0.9 / 8, 0.9, 0.95, 0.975])


@pytest.mark.parametrize(
    ("rates", "alpha", "power", "size"),
    [((0.5, 0.75), 0.05, 0.9, 76.70693), ((0.5, 0.501), 0.001, 0.9, 10451937), ((0.9, 1), 0.05, 0.8, 73.37427)],
)
def test_sample_size_agrees_with_r(rates, alpha, power, size):
    assert fixed_sample_size(*rates, alpha=alpha, power=power) == pytest.approx(size, rel=1e-5)


def test_the_split_tests_agree_with_scipy():
    visitors, shares = np.array([9020, 980]), np.array([0.9, 0.1])
    assert chi_square_p(visitors, shares) == pytest.approx(stats.chisquare(visitors, [9000, 1000]).pvalue)
    mixed = sum(w * stats.betabinom.pmf(5300, 10_000, c / 2, c / 2) for c, w in ((1000, 0.6), (30, 0.2), (2, 0.2)))
    expected = stats.binom.pmf(5300, 10_000, 0.5) / mixed
    assert anytime_p(np.array([5300, 4700]), np.array([0.5, 0.5])) == pytest.approx(expected, rel=1e-6)


def test_changes_of_split_are_found_on_their_day():
    daily = np.array([[900, 100]] * 40 + [[700, 300]] + [[500, 500]] * 5)
    assert split_changes(daily) == [(40, 40), (41, 41)]
