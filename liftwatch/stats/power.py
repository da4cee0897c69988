"""Power and sample size, for one look and for the sequential verdict."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, bisect


def fixed_sample_size(rate: float, variant_rate: Array, *, alpha: float, power: float) -> Array:
    """Visitors in each of two arms, for one two-sided test, as R's `power.prop.test` gives."""
    return sample_size(rate, variant_rate, -special.ndtri(alpha / 2), power)


def sample_size(rate: float, variant_rate: Array, critical: float, power: float) -> Array:
    pooled = (rate + variant_rate) / 2
    if_alike = np.sqrt(2 * pooled * (1 - pooled))
    if_different = np.sqrt(rate * (1 - rate) + variant_rate * (1 - variant_rate))
    return np.asarray(((critical * if_alike + special.ndtri(power) * if_different) / (variant_rate - rate)) ** 2)


def equivalent_critical_value(bounds: Array, power: float, lost: float) -> float:
    """The single look's critical z that needs as much traffic as these boundaries at evenly spaced looks.

    `lost` is power that the boundaries' own rule gives up elsewhere.
    """
    drift = bisect(
        lambda d: np.asarray(_crossing_chance(bounds, float(d)) - lost > power),
        np.zeros(()),
        np.full((), 16.0),
        steps=20,
    )
    return float(drift - special.ndtri(power))


def _crossing_chance(bounds: Array, drift: float) -> float:
    """Walks the score's distribution forward on a grid, a look at a time."""
    looks, per_sd = len(bounds), 10
    kernel = np.exp(-((np.arange(-6 * per_sd, 6 * per_sd + 1) / per_sd) ** 2) / 2)
    reach = int(7 * per_sd * looks**0.5)
    noise = np.arange(-reach, reach + 1) / per_sd  # the score less its mean, in one look's standard deviations
    mass = (noise == 0).astype(float)
    for look, bound in enumerate(bounds, start=1):
        limit = bound * look**0.5 - drift * look / looks**0.5
        mass = np.convolve(mass, kernel / kernel.sum(), "same") * np.clip((limit - noise) * per_sd + 0.5, 0, 1)
    return float(1 - mass.sum())
