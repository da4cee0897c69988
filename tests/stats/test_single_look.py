import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from liftwatch.stats.approximate import welch_test, z_test
from liftwatch.stats.arrays import Sample
from liftwatch.stats.best import highest_mean, highest_rate
from liftwatch.stats.exact import binomial_test, fisher_test
from liftwatch.stats.intervals import rate_lift_interval, rate_z, ratio_statistics, wilson_interval
from liftwatch.stats.posterior import Beta, baseline_posterior, mean_posterior, rate_posterior


def arm(conversions, visitors):
    return Sample.of_counts(np.atleast_1d(conversions), np.atleast_1d(visitors))


def mixed_tables(count, seed, largest=6):
    rng = np.random.default_rng(seed)
    visitors = np.rint(10 ** rng.uniform(0.3, largest, (2, count))).astype(int)
    visitors[1, ::3] = visitors[0, ::3]  # equal arms give ties
    rate = rng.choice([0.001, 0.02, 0.3, 0.5, 0.97], count)
    conversions = rng.binomial(visitors, np.minimum(rate * rng.uniform(0.95, 1.05, (2, count)), 1))
    return conversions[0], visitors[0], conversions[1], visitors[1]


def test_fisher_agrees_with_scipy():
    x, n, y, m = mixed_tables(600, seed=1)
    expected = [stats.fisher_exact([[a, b - a], [c, d - c]]).pvalue for a, b, c, d in zip(x, n, y, m, strict=True)]
    assert fisher_test(arm(x, n), arm(y, m)) == pytest.approx(expected, rel=1e-6, abs=1e-299)


def test_binomial_agrees_with_scipy():
    x, n, _, _ = mixed_tables(300, seed=2, largest=4)
    baseline = np.resize([0.02, 0.3, 0.5, 0.9], len(x))
    expected = [stats.binomtest(a, b, p).pvalue for a, b, p in zip(x, n, baseline, strict=True)]
    assert binomial_test(arm(x, n), baseline) == pytest.approx(expected, rel=1e-6, abs=1e-280)


def test_z_agrees_with_yates_chi_square():
    tables = [t for t in zip(*mixed_tables(300, seed=3), strict=True) if 0 < t[0] + t[2] < t[1] + t[3]]
    x, n, y, m = np.array(tables).T
    expected = [stats.chi2_contingency([[a, b - a], [c, d - c]]).pvalue for a, b, c, d in tables]
    assert z_test(arm(x, n), arm(y, m)) == pytest.approx(expected, rel=1e-6, abs=1e-299)


def test_published_answers():
    """From R's examples and its packages ratesci and contingencytables."""
    assert fisher_test(arm([0, 2], [16, 17]), arm([15, 10], [72, 13])) == pytest.approx([0.06287, 0.0005367], rel=1e-4)
    assert binomial_test(arm(682, 925), np.array([0.75])) == pytest.approx(0.3825, abs=5e-5)
    assert z_test(arm(3, 4), arm(1, 4)) == pytest.approx(0.47950, abs=5e-6)
    low, high = wilson_interval(arm([15, 0, 1, 13, 52], [148, 20, 29, 16, 100]), stats.norm.ppf(0.975))
    assert low == pytest.approx([0.0624, 0, 0.0061, 0.5699, 0.4231658], abs=5e-5)
    assert high == pytest.approx([0.1605, 0.1611, 0.1718, 0.9341, 0.6153545], abs=5e-5)


@pytest.mark.parametrize(
    ("counts", "ends"),
    [((7, 34, 1, 34), (1.2209, 42.5757)), ((8, 15, 4, 15), (0.815, 5.336)), ((6, 10, 6, 20), (0.844, 4.594))],
)
def test_the_score_statistic_gives_koopmans_published_interval_and_ours_holds_it(counts, ends):
    variant, control = arm(*counts[:2]), arm(*counts[2:])
    assert ratio_statistics(variant, control, np.array(ends))[0] == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)
    low, high = rate_lift_interval(variant, control, np.array([1.959964]))
    assert low + 1 <= ends[0] + 1e-3
    assert high + 1 >= ends[1] - 1e-3


def test_the_interval_leaves_out_zero_exactly_when_z_crosses():
    x, n, y, m = mixed_tables(2000, seed=4)
    z = rate_z(arm(x, n), arm(y, m))
    low, high = rate_lift_interval(arm(x, n), arm(y, m), np.full(len(x), 1.96))
    assert ((low > 0) == (z > 1.96)).all()
    assert ((high < 0) == (z < -1.96)).all()


def test_prob_higher_equals_a_hypergeometric_tail():
    x, n, y, m = mixed_tables(2000, seed=5, largest=7)
    expected = stats.hypergeom.cdf(x, n + m + 2, n + 1, x + y + 1)
    assert rate_posterior(arm(x, n), arm(y, m)).prob_higher == pytest.approx(expected, abs=2e-5)


def test_credible_interval_and_loss_agree_with_numerical_integration():
    x, n, y, m = mixed_tables(150, seed=6)
    posterior = rate_posterior(arm(x, n), arm(y, m))
    shares = (np.arange(20_000) + 0.5) / 20_000
    for i in range(len(x)):
        variant, control = stats.beta(1 + x[i], 1 + n[i] - x[i]), stats.beta(1 + y[i], 1 + m[i] - y[i])
        rates = np.interp(shares, grid := stats.norm.cdf(np.linspace(-4.2, 4.2, 1500)), control.ppf(grid))
        below = [variant.cdf(rates * (1 + end[i])).mean() for end in (posterior.credible_low, posterior.credible_high)]
        assert below == pytest.approx([0.025, 0.975], abs=1e-4), (x[i], n[i], y[i], m[i])
        loss = rates * variant.cdf(rates) - variant.mean() * stats.beta.cdf(rates, 2 + x[i], 1 + n[i] - x[i])
        assert posterior.shortfall[i] == pytest.approx(loss.mean(), abs=1e-5)


def test_baseline_posterior_agrees_with_scipy():
    posterior, rate = baseline_posterior(arm(130, 1000), np.array([0.1])), stats.beta(131, 871)
    assert posterior.prob_higher == pytest.approx(rate.sf(0.1))
    assert posterior.credible_low == pytest.approx(rate.ppf(0.025) / 0.1 - 1)
    assert posterior.shortfall == pytest.approx(rate.expect(lambda p: 0.1 - p, ub=0.1), rel=1e-5)


def chance_highest(arms, index):
    others = arms[:index] + arms[index + 1 :]
    breaks = sorted({float(arms[index].cdf(other.ppf(q))) for other in others for q in (0.001, 0.5, 0.999)} - {0, 1})
    return integrate.quad(
        lambda u: np.prod([other.cdf(arms[index].ppf(u)) for other in others]), 0, 1, points=breaks, epsabs=1e-6
    )[0]


@pytest.mark.parametrize(
    ("conversions", "visitors"),
    [
        ([0, 0, 0], [30, 40, 5]),
        ([5, 50_000, 1], [100, 1_000_000, 3]),
        ([40, 40, 9], [40, 41, 9]),
        ([0, 3, 120], [900, 1000, 50_000]),
    ],
)
def test_prob_best_agrees_with_numerical_integration(conversions, visitors):
    arms = [stats.beta(1 + x, 1 + n - x) for x, n in zip(conversions, visitors, strict=True)]
    expected = [chance_highest(arms, index) for index in range(3)]
    assert highest_rate(Beta.after(arm(conversions, visitors))) == pytest.approx(expected, abs=1e-4)


def test_one_arm_among_a_hundred():
    chances = highest_rate(Beta.after(arm([130] + [100] * 99, [1000] * 100)))
    leader, rest = stats.beta(131, 871), stats.beta(101, 901)
    assert chances[0] == pytest.approx(leader.expect(lambda p: rest.cdf(p) ** 99, lb=0.05, ub=0.25), abs=1e-4)


def test_means_agree_with_scipy():
    variant, control = (Sample(*np.array([row]).T) for row in ([12.0, 5.5, 9.0], [40.0, 4.0, 2.0]))
    welch = stats.ttest_ind_from_stats(5.5, 3, 12, 4, 2**0.5, 40, equal_var=False)
    assert welch_test(variant, control) == pytest.approx(welch.pvalue)
    posterior = mean_posterior(variant, control)
    assert posterior.prob_higher == pytest.approx(1 - welch.pvalue / 2)
    critical = stats.t.ppf(0.975, 0.8**2 / (0.75**2 / 11 + 0.05**2 / 39))
    end = optimize.brentq(lambda ratio: (5.5 - ratio * 4) / (0.75 + ratio**2 * 0.05) ** 0.5 - critical, 0, 2)
    assert posterior.credible_low == pytest.approx(end - 1)
    arms = [stats.norm(1, 0.5), stats.norm(1.2, 0.01), stats.norm(0, 2)]
    chances = highest_mean(Sample(np.ones(3), np.array([1, 1.2, 0]), np.array([0.25, 1e-4, 4])))
    assert chances == pytest.approx([chance_highest(arms, index) for index in range(3)], abs=1e-4)


arms = st.integers(1, 10**6).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(arms, arms)
def test_swapping_the_arms_mirrors_the_result(first, second):
    one, other = arm(*first), arm(*second)
    forward, backward = rate_posterior(one, other), rate_posterior(other, one)
    assert fisher_test(one, other) == pytest.approx(fisher_test(other, one), rel=1e-6)
    assert rate_z(one, other) == pytest.approx(-rate_z(other, one), abs=1e-4)
    assert forward.prob_higher == pytest.approx(1 - backward.prob_higher, abs=1e-4)
    assert 1 + forward.credible_low == pytest.approx(1 / (1 + backward.credible_high), rel=1e-3)


def test_a_result_does_not_depend_on_its_batch():
    x, n, y, m = mixed_tables(60, seed=7)
    for method in (fisher_test, z_test, rate_z, rate_posterior):
        alone = np.hstack([method(arm(x[i], n[i]), arm(y[i], m[i])) for i in range(len(x))])
        np.testing.assert_array_equal(alone, method(arm(x, n), arm(y, m)))
