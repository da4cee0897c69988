"""The percentile bootstrap and the Monte Carlo test. Efron (1979), Annals of Statistics 7, 1-26."""

import hashlib
from functools import cache

import numpy as np
from numpy.random import Generator

from liftwatch.stats.arrays import Array

RESAMPLES = 15_000
LARGEST_EXACT_TABLE = 64


def generator(*key: object) -> Generator:
    """Draws that depend on the key alone, never on order or batch."""
    return np.random.default_rng(int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=16).digest()))


def resample_rates(
    sizes: tuple[float, float], rates: tuple[float, float], rng: Generator, resamples: int = RESAMPLES
) -> tuple[Array, Array]:
    """Independent resamples of two arms' rates: a resampled count of conversions is a binomial draw."""
    first, second = (_binomial_rates(size, rate, rng, resamples) for size, rate in zip(sizes, rates, strict=True))
    return first, second[_shuffle(resamples)]


def simulated_p(null_differences: Array, difference: float) -> float:
    """Counts the outcome seen as one draw, so it is never 0. Phipson and Smyth (2010), SAGMB 9, 39."""
    as_far = np.count_nonzero(np.abs(null_differences) >= abs(difference) * (1 - 1e-9))
    return float((1 + as_far) / (1 + len(null_differences)))


def percentile_interval(draws: Array) -> tuple[float, float]:
    """The middle 95%. Draws that never vary say nothing about the error, so they give NaN."""
    ordered = np.sort(draws)
    defined = int(np.searchsorted(ordered, np.nan))
    if not defined or ordered[0] == ordered[defined - 1]:
        return np.nan, np.nan
    tail = int(0.025 * defined)
    return float(ordered[tail]), float(ordered[defined - 1 - tail])


def resample_means(columns: Array, users: Array, key: Array, rng: Generator, resamples: int = RESAMPLES) -> Array:
    """Resampled means of each row of `columns`, from a frequency table: shape (columns, resamples).

    A long table is cut into narrow bands of `key`. Users are drawn into bands exactly; the little
    variation inside the bands is added as a normal term with the exact covariance.
    """
    size, band = users.sum(), _bands(key, users)
    weights = np.bincount(band, users)
    centres = np.stack([np.bincount(band, users * column) for column in columns]) / weights
    means = centres @ rng.multinomial(round(size), weights / size, resamples).T / size
    if len(weights) < len(users):
        inside = columns - centres[:, band]
        covariance = (inside * users) @ inside.T / size**2
        means += rng.multivariate_normal(np.zeros(len(columns)), covariance, resamples, check_valid="ignore").T
    return np.asarray(means)


def quantile(values: Array, users: Array, share: float) -> float:
    """Of a frequency table in order of value, interpolated as NumPy does."""
    ends = users.cumsum()
    rank, part = divmod((ends[-1] - 1) * share, 1)
    low, high = values[np.searchsorted(ends, [rank, min(rank + 1, ends[-1] - 1)], side="right")]
    return float(low + part * (high - low))


def resample_quantile(values: Array, users: Array, share: float, rng: Generator, resamples: int = RESAMPLES) -> Array:
    """Exact, without resampling users: the k-th smallest of n uniform draws is Beta(k, n + 1 - k)."""
    ends = users.cumsum()
    size = ends[-1]
    rank, part = divmod((size - 1) * share, 1)
    below = rng.beta(rank + 1, size - rank, resamples)
    above = below + (1 - below) * rng.beta(1, max(size - rank - 1, 1), resamples)
    low, high = values[np.searchsorted(ends, np.stack([below, above]) * size)]
    return np.asarray(low + part * (high - low))


def _bands(key: Array, users: Array) -> Array:
    if len(key) <= LARGEST_EXACT_TABLE:
        return np.arange(len(key))
    order = np.argsort(key, kind="stable")
    ordered, ends = key[order], users[order].cumsum()
    even_width = np.linspace(ordered[0], ordered[-1], 24)
    even_count = ordered[np.searchsorted(ends, np.linspace(0, ends[-1], 8, endpoint=False))]
    edges = np.unique(np.concatenate([even_width, even_count, ordered[:3], ordered[-8:]]))
    band = np.searchsorted(edges, key)
    return np.asarray((np.bincount(band) > 0).cumsum()[band] - 1)


def _binomial_rates(size: float, rate: float, rng: Generator, resamples: int) -> Array:
    """In no promised order: drawing how often each count occurs is far quicker than drawing each count."""
    if not np.isfinite(size) or rate <= 0 or rate >= 1:
        return np.full(resamples, rate)
    size = max(round(size), 1)
    reach = 7 * (size * rate * (1 - rate)) ** 0.5 + 10
    if reach > resamples / 8:
        return np.asarray(rng.binomial(size, rate, resamples) / size)
    counts = np.arange(max(int(size * rate - reach), 0), min(int(size * rate + reach), size) + 1)
    steps = np.log((size - counts[:-1]) / counts[1:] * (rate / (1 - rate)))
    log_chance = np.concatenate([[0], steps.cumsum()])
    chance = np.exp(log_chance - log_chance.max())
    return np.repeat(counts / size, rng.multinomial(resamples, chance / chance.sum()))


@cache
def _shuffle(resamples: int) -> Array:
    return np.random.default_rng(0).permutation(resamples)
