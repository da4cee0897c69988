"""Empirical Bayes for log lifts: a zero-mean prior with heavy tails, whose scale is fitted to past experiments.

Efron (2011), "Tweedie's formula and selection bias", JASA 106, 1602-1614.
"""

import numpy as np

from liftwatch.stats.approximate import pooled_rate
from liftwatch.stats.arrays import Array, Sample, quiet

SCALES = np.geomspace(0.001, 2, 56)
# Most changes do little and a few do a lot: normals of these widths, in these shares.
WIDTHS, SHARES = np.array([0.3, 1.0, 2.0]), np.array([0.3, 0.5, 0.2])


@quiet
def log_rate_ratio(variant: Sample, control: Sample) -> tuple[Array, Array]:
    """With one more conversion, shared by size, so that zeros count; and with the variance at the pooled rate.

    The usual variance grows with the ratio itself, which would shrink large lifts twice.
    """
    extra = 1 / (variant.size + control.size)
    rate = np.minimum(pooled_rate(variant, control) + extra, 1 - extra)
    variance = (1 - rate) / rate * (1 / variant.size + 1 / control.size)
    return np.log((variant.mean + extra) / (control.mean + extra)), variance


def scale_evidence(log_lift: Array, variance: Array) -> Array:
    """Each measurement's log likelihood under each of `SCALES`. Sum over measurements and take the best."""
    return np.asarray(np.log(_mixture(log_lift[:, None], variance[:, None], SCALES)[0].sum(axis=-1) + 1e-300))


@quiet
def shrink(log_lift: Array, variance: Array, scale: float) -> Array:
    """The posterior mean."""
    likelihood, kept = _mixture(log_lift, variance, np.asarray(scale))
    likelihood[..., -1] += 1e-300  # a lift far outside the prior belongs to its widest part
    return np.asarray(log_lift * (likelihood * kept).sum(axis=-1) / likelihood.sum(axis=-1))


def _mixture(log_lift: Array, variance: Array, scale: Array) -> tuple[Array, Array]:
    prior = (scale[..., None] * WIDTHS) ** 2
    total = prior + variance[..., None]
    return SHARES * np.exp(-(log_lift[..., None] ** 2) / (2 * total)) / np.sqrt(total), prior / total
