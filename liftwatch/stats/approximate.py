"""Large-sample two-sided tests."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import SMALLEST_P, Array, Sample, quiet


@quiet
def pooled_rate(variant: Sample, control: Sample) -> Array:
    """The common rate if the arms are alike; against a baseline, the baseline."""
    return np.asarray(control.mean + (variant.mean - control.mean) * variant.size / (variant.size + control.size))


@quiet
def z_test(variant: Sample, control: Sample) -> Array:
    """For rates, with continuity correction. Yates (1934), JRSS Supplement 1, 217-235."""
    rate, spread = pooled_rate(variant, control), 1 / variant.size + 1 / control.size
    gap = np.maximum(np.abs(variant.mean - control.mean) - spread / 2, 0)
    return np.asarray(np.maximum(2 * special.ndtr(-gap / np.sqrt(rate * (1 - rate) * spread)), SMALLEST_P))


@quiet
def welch_t(variant: Sample, control: Sample) -> tuple[Array, Array]:
    """The statistic and its degrees of freedom. Welch (1947), Biometrika 34, 28-35."""
    first, second = variant.squared_error, control.squared_error
    freedom = (first + second) ** 2 / (first**2 / (variant.size - 1) + second**2 / (control.size - 1))
    return (variant.mean - control.mean) / np.sqrt(first + second), freedom


def welch_test(variant: Sample, control: Sample) -> Array:
    """For means, with unequal variances."""
    t, freedom = welch_t(variant, control)
    return np.asarray(np.maximum(2 * special.stdtr(freedom, -np.abs(t)), SMALLEST_P))


def as_student(z: Array, freedom: Array) -> Array:
    """The point of Student's t with the tail that `z` has under the normal."""
    return np.where(freedom > 0, np.abs(special.stdtrit(freedom, special.ndtr(-z))), np.inf)
