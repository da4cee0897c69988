"""Empirical Bayes for log lifts: a zero-mean prior with heavy tails, whose scale is fitted to past experiments.

Efron (2011), "Tweedie's formula and selection bias", JASA 106, 1602-1614.
"""

import numpy as np

from liftwatch.stats.arrays import Array, quiet

SCALES = np.geomspace(0.001, 2, 56)
# Most changes do little and a few do a lot: normals of these widths, in these shares.
WIDTHS, SHARES = np.array([0.5, 1.0, 2.5]), np.array([0.35, 0.55, 0.1])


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
