import numpy as np
import pytest
from scipy import integrate, stats

from liftwatch.stats import association, fitting, shrinkage, switchpoint
from liftwatch.stats.interaction import heterogeneity_p

# Anscombe (1973), with R's intercept, slope and standard error.
X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
QUARTET = [
    (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68], (3.0000909, 0.5000909, 0.1179055)),
    (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.1, 6.13, 3.1, 9.13, 7.26, 4.74], (3.000909, 0.5, 0.1179637)),
    (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73], (3.0024545, 0.4997273, 0.1178777)),
    (
        [8] * 7 + [19, 8, 8, 8],
        [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89],
        (3.0017273, 0.4999091, 0.1178189),
    ),
]


@pytest.mark.parametrize(("x", "y", "published"), QUARTET)
def test_anscombes_quartet(x, y, published):
    x, y = np.array(x, float), np.array(y)
    fit = association.least_squares(x, y)
    assert (fit.line.intercept, fit.line.slope, fit.slope_error) == pytest.approx(published, abs=1e-6)
    assert association.pearson_r(x, y) == pytest.approx(0.816, abs=1e-3)
    assert association.kendall_tau_b(x, y) == pytest.approx(stats.kendalltau(x, y).statistic)


def test_the_median_median_line_ignores_anscombes_outlier():
    x, y = np.array(X, float), np.array(QUARTET[2][1])
    rest = stats.linregress(np.delete(x, 2), np.delete(y, 2))
    assert association.median_median_line(x, y).slope == pytest.approx(rest.slope, abs=0.03)


def test_correlations_recover_the_one_simulated():
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 20_000).T
    limit = 4 / len(x) ** 0.5  # four standard errors, at their largest
    assert association.pearson_r(x, y) == pytest.approx(0.6, abs=limit)
    assert association.kendall_tau_b(x, y) == pytest.approx(2 / np.pi * np.arcsin(0.6), abs=limit)
    tied = x.round(1), y.round()
    assert association.kendall_tau_b(*tied) == pytest.approx(stats.kendalltau(*tied).statistic)


def test_the_interval_for_a_goal_covers_the_truth():
    rng, covered = np.random.default_rng(2), 0
    for _ in range(1000):
        visitors = rng.uniform(5000, 15_000, 30)
        _, low, high = association.least_squares(visitors, 0.005 * visitors + rng.normal(0, 5, 30)).x_for(100)
        covered += low < 20_000 < high
    assert stats.binom.ppf(0.0005, 1000, 0.95) <= covered <= stats.binom.ppf(0.9995, 1000, 0.95)


def test_fits_agree_with_scipy_and_the_true_family_wins():
    values = np.sort(np.random.default_rng(3).beta(8, 1.5, 500))
    beta, gaussian = fitting.fit_distributions(values, np.ones(500))
    assert beta[:2] == pytest.approx(stats.beta.fit(values, floc=0, fscale=1)[:2], rel=1e-5)
    assert gaussian == pytest.approx(stats.norm.fit(values))
    assert beta.above(0.9) == pytest.approx(stats.beta.sf(0.9, *beta[:2]))
    assert fitting.fits_well(beta, values, np.ones(500))
    assert not fitting.fits_well(gaussian, values, np.ones(500))


def test_the_poisson_posterior_agrees_with_numerical_integration():
    counts = np.array([4.0, 6, 5, 1, 0, 2])

    def evidence(part, prior_mean=3):
        prior = stats.expon(scale=prior_mean)
        return integrate.quad(lambda rate: stats.poisson.pmf(part, rate).prod() * prior.pdf(rate), 0, 40, epsabs=0)[0]

    cuts = np.array([evidence(counts[:cut]) * evidence(counts[cut:]) for cut in range(1, 6)])
    switch = switchpoint.poisson_switch(counts, np.ones(6))
    flat = np.array([evidence(counts[:cut], 1e9) * evidence(counts[cut:], 1e9) for cut in range(1, 6)])
    assert switch.when[1:] == pytest.approx(flat / flat.sum(), rel=1e-4)
    assert switch.probability == pytest.approx(cuts.mean() / (cuts.mean() + evidence(counts)), rel=1e-4)


def test_a_trend_is_told_from_a_step():
    days, noise = np.arange(56), np.random.default_rng(4).normal(0, 0.05, 56)
    step, trend = (
        switchpoint.step_switch(shape + noise, np.full(56, 0.002), days, days % 7)
        for shape in (0.5 * (days >= 30), days / 100)
    )
    assert (step.when.argmax(), step.trend_fits, trend.trend_fits) == (30, False, True)


def test_shrinkage_is_the_posterior_mean_under_the_scale_it_recovers():
    rng = np.random.default_rng(5)
    truth = 0.1 * rng.choice(shrinkage.WIDTHS, 20_000, p=shrinkage.SHARES) * rng.normal(size=20_000)
    seen, variance = truth + rng.normal(0, 0.1, 20_000), np.full(20_000, 0.01)
    scale = shrinkage.SCALES[shrinkage.scale_evidence(seen, variance).sum(axis=0).argmax()]
    assert scale == pytest.approx(0.1, rel=0.15)  # one step of the grid
    fit = stats.linregress(shrinkage.shrink(seen, variance, 0.1), truth)
    assert fit.slope == pytest.approx(1, abs=4 * fit.stderr)


def test_two_groups_differ_as_a_z_test_says():
    assert heterogeneity_p(np.array([0.1, 0.5]), np.array([0.01, 0.03])) == pytest.approx(2 * stats.norm.sf(2))
