"""How much noisier daily figures are than independent visitors would be. Days lie along axis 1."""

from typing import NamedTuple

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, Sample, quiet


class Noise(NamedTuple):
    """As known on each day: the factor on the variance, and the degrees of freedom behind it."""

    factor: Array
    freedom: Array


@quiet
def between_arms(variant: Sample, control: Sample, rate_so_far: Array) -> Noise:
    """The spread of daily differences in rate, where it is too large at p < 0.05. Cochran (1954), Biometrics 10."""
    visitors = variant.size + control.size
    # Not the day's own p(1 - p): late conversions can take one day's rate past 1.
    variance = (variant.conversions + control.conversions) / visitors * (1 - rate_so_far)
    usable = (variant.size > 0) & (control.size > 0) & (variance > 0)
    weight = np.where(usable, variant.size * control.size / visitors / variance, 0)
    gap = np.where(usable, variant.mean - control.mean, 0)
    spread = (weight * gap**2).cumsum(axis=1) - (weight * gap).cumsum(axis=1) ** 2 / weight.cumsum(axis=1)
    freedom = usable.cumsum(axis=1) - 1
    noisy = (freedom >= 2) & (special.chdtrc(freedom, spread) < 0.05)
    return Noise(np.where(noisy, spread / freedom, 1), np.where(noisy, freedom, np.inf))


@quiet
def day_to_day(totals: Array, sizes: Array) -> tuple[Array, Array]:
    """The variance of the mean so far, taking each day as one draw, and its degrees of freedom."""
    size, days = sizes.cumsum(axis=1), (sizes > 0).cumsum(axis=1)
    mean = totals.cumsum(axis=1) / size
    squared_sizes = (sizes**2).cumsum(axis=1)
    scatter = (totals**2).cumsum(axis=1) - 2 * mean * (totals * sizes).cumsum(axis=1) + mean**2 * squared_sizes
    freedom = np.minimum(size**2 / squared_sizes, days) - 1  # a few large days count as few
    return np.maximum(scatter, 0) / size**2 * (freedom + 1) / freedom, freedom
