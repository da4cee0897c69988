import tracemalloc

import numpy as np
import pytest
from scipy import stats

from liftwatch.stats import resampling

# The Dvoretzky-Kiefer-Wolfowitz limit at 1e-4 for one sample of 15,000; two samples get the sum.
LIMIT = np.sqrt(np.log(2 / 1e-4) / (2 * resampling.RESAMPLES))


@pytest.mark.parametrize(("size", "rate"), [(4000, 0.05), (30, 1 / 30), (10**9, 0.3)])
def test_resampled_rates_are_independent_binomial_draws(size, rate):
    first, second = resampling.resample_rates((size, size), (rate, rate), resampling.generator("a"))
    points = np.unique(np.rint(first * size))
    reached = np.searchsorted(np.sort(np.rint(first * size)), points, side="right") / len(first)
    assert np.abs(reached - stats.binom.cdf(points, size, rate)).max() < LIMIT
    assert stats.pearsonr(first, second).pvalue > 1e-4


@pytest.mark.parametrize(
    "draw", [lambda r: r.lognormal(0, 2, 400), lambda r: r.poisson(3, 400), lambda r: r.normal(size=401)]
)
def test_the_frequency_table_bootstrap_has_the_distribution_of_resampled_rows(draw):
    rng = np.random.default_rng(3)
    rows = draw(rng).astype(float)
    resampled = rng.choice(rows, (resampling.RESAMPLES, len(rows)))
    values, users = np.unique(rows, return_counts=True)
    mean, square = resampling.resample_means(np.stack([values, values**2]), users, values, rng)
    pairs = [(mean, resampled.mean(axis=1)), (square - mean**2, resampled.var(axis=1))]
    for share in (0.5, 0.9):
        assert resampling.quantile(values, users, share) == pytest.approx(np.quantile(rows, share))
        pairs.append((resampling.resample_quantile(values, users, share, rng), np.quantile(resampled, share, axis=1)))
    for ours, theirs in pairs:
        assert stats.ks_2samp(ours.round(9), theirs.round(9), method="asymp").statistic < 2 * LIMIT


def test_memory_does_not_grow_with_resamples_times_rows():
    values = np.random.default_rng(1).normal(size=200_000)
    tracemalloc.start()
    resampling.resample_means(values[None], np.ones(len(values)), values, resampling.generator())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_a_simulated_p_value_is_never_zero():
    assert resampling.simulated_p(np.zeros(999), 5.0) == 1 / 1000
