"""The posterior probability that each arm is the highest. Arms lie along the last axis."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, Sample, quiet
from liftwatch.stats.posterior import Beta

STEPS = np.linspace(0, 1, 72)


@quiet
def highest_rate(rates: Beta) -> Array:
    a, b = rates.a[..., None], rates.b[..., None]
    centre, reach = np.log(a / b), 5 * np.sqrt(1 / a + 1 / b)
    logit, widths = _grid(centre - reach - 7 / a, centre + reach + 7 / b)
    log_density = a * special.log_expit(logit) + b * special.log_expit(-logit) - special.betaln(a, b)
    return _integrate(np.exp(log_density) * widths, special.betainc(a, b, special.expit(logit)))


@quiet
def highest_mean(arms: Sample) -> Array:
    mean, error = arms.mean[..., None], np.sqrt(arms.squared_error)[..., None]
    error = np.maximum(error, 1e-6 * np.fmax.reduce(error, axis=-2, keepdims=True))
    points, widths = _grid(mean - 5 * error, mean + 5 * error)
    z = (points - mean) / error
    return _integrate(np.exp(-z * z / 2) / error * widths, special.ndtr(z))


def _grid(low: Array, high: Array) -> tuple[Array, Array]:
    """One grid for all arms. It is finest at the highest lower end, where any narrow arm that can win lies."""
    start, stop = (np.fmax.reduce(end, axis=-2, keepdims=True) for end in (low, high))
    scale = np.fmin.reduce(np.where(high > start, high - low, np.nan), axis=-2, keepdims=True) / 2
    stretched = STEPS * np.arcsinh((stop - start) / scale)
    return start + scale * np.sinh(stretched), np.cosh(stretched)


def _integrate(mass: Array, below: Array) -> Array:
    """An arm with no data (NaN) takes no part."""
    below = np.clip(np.nan_to_num(below, nan=1.0), 1e-300, 1)
    chance = (mass * below.prod(axis=-2, keepdims=True) / below).sum(axis=-1)
    return np.asarray(chance / np.nansum(chance, axis=-1, keepdims=True))
