"""Exact two-sided tests: the probability of every outcome that is no likelier than the one seen."""

from collections.abc import Callable

import numpy as np
from scipy import special

from liftwatch.stats.arrays import SMALLEST_P, Array, Sample, quiet


@quiet
def fisher_test(variant: Sample, control: Sample) -> Array:
    """Conditions on the total of conversions. Fisher (1935), JRSS 98, 39-82."""
    seen, other = np.rint(variant.conversions), np.rint(control.conversions)
    size, other_size = np.rint(variant.size), np.rint(control.size)
    total, everyone = seen + other, size + other_size
    # Count failures where need be, so that the outcome seen is in the lower tail.
    flip = seen * everyone > total * size
    seen, total = np.where(flip, size - seen, seen), np.where(flip, everyone - total, total)
    scale = _log_factorials(size, other_size) + _log_factorials(total, everyone - total) - special.gammaln(everyone + 1)

    def log_probability(k: Array) -> Array:
        return np.asarray(scale - (_log_factorials(k, total - k) + _log_factorials(size - k, other_size - total + k)))

    mode, top = np.floor((size + 1) * (total + 1) / (everyone + 2)), np.minimum(size, total)
    far = _far_tail_start(log_probability, seen, mode, top, everyone)
    lower = log_probability(seen) + np.log(_tail_ratio(seen, size, other_size, total))
    start = np.minimum(far, top)
    upper = log_probability(start) + np.log(_tail_ratio(total - start, other_size, size, total))
    return _p_value(np.exp(lower) + np.where(far <= top, np.exp(upper), 0), seen >= mode)


@quiet
def binomial_test(variant: Sample, baseline: Array) -> Array:
    """Tests a rate against a fixed one. Assumes independent visitors."""
    seen, size = np.rint(variant.conversions), np.rint(variant.size)
    flip = seen > size * baseline
    seen, rate = np.where(flip, size - seen, seen), np.where(flip, 1 - baseline, baseline)

    def log_probability(k: Array) -> Array:
        return np.asarray(k * np.log(rate) + (size - k) * np.log1p(-rate) - _log_factorials(k, size - k))

    mode = np.floor((size + 1) * rate)
    far = _far_tail_start(log_probability, seen, mode, size, size)
    upper = np.where(far <= size, special.betainc(far, size - far + 1, rate), 0)
    return _p_value(special.betainc(size - seen, seen + 1, 1 - rate) + upper, seen >= mode)


def _log_factorials(first: Array, second: Array) -> Array:
    return np.asarray(special.gammaln(first + 1) + special.gammaln(second + 1))


def _p_value(tails: Array, at_mode: Array) -> Array:
    return np.where(at_mode, 1.0, np.clip(tails, SMALLEST_P, 1))


def _far_tail_start(
    log_probability: Callable[[Array], Array], seen: Array, mode: Array, top: Array, size: Array
) -> Array:
    """The first outcome from the mode up that is no likelier than `seen`, or `top + 1`."""
    rounding = 1e-9 + 2e-14 * size  # log-factorials lose digits as they grow; ties must stay ties
    limit = log_probability(seen) + rounding
    low, high = mode, top + 1
    while (searching := low < high).any():
        middle = (low + high) // 2
        rare = log_probability(middle) <= limit
        low, high = np.where(searching & ~rare, middle + 1, low), np.where(searching & rare, middle, high)
    return low


def _tail_ratio(start: Array, size: Array, other_size: Array, total: Array) -> Array:
    """P(X <= start) / P(X = start) for a hypergeometric X, summed in blocks until the terms vanish."""
    ratio, term = np.ones(len(start)), np.ones(len(start))
    active, done, block = np.flatnonzero(start > 0), 0, 32
    while len(active):
        k = (start[active] - done)[:, None] - np.arange(block)
        n, m, t = size[active, None], other_size[active, None], total[active, None]
        steps = np.maximum(k, 0) * np.maximum(m - t + k, 0) / ((n - k + 1) * (t - k + 1))
        terms = term[active, None] * steps.cumprod(axis=1)
        ratio[active] += terms.sum(axis=1)
        term[active] = terms[:, -1]
        active, done, block = active[term[active] > 1e-13], done + block, min(2 * block, 512)
    return ratio
