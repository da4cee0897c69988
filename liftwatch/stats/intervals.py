"""The statistics behind the verdict, and the intervals that invert them.

Each statistic is the nearer to zero of two that err in opposite directions when conversions are few,
values are skewed or the split is uneven. Its interval is the union of theirs.
"""

import numpy as np
from scipy import special

from liftwatch.stats.approximate import welch_t
from liftwatch.stats.arrays import Array, Interval, Sample, bisect, quiet

WIDEST_LOG_RATIO = 16.0


@quiet
def wilson_interval(sample: Sample, z: Array | float) -> Interval:
    """Score interval for a rate; has width at 0 conversions. Wilson (1927), JASA 22, 209-212."""
    pull = z**2 / sample.size
    centre, reach = sample.mean + pull / 2, np.sqrt(pull * sample.variance + pull**2 / 4)
    return Interval(np.clip((centre - reach) / (1 + pull), 0, 1), np.clip((centre + reach) / (1 + pull), 0, 1))


@quiet
def ratio_statistics(variant: Sample, control: Sample, ratio: Array | float) -> tuple[Array, Array]:
    """The squared score statistic and the likelihood-ratio statistic for a ratio of two rates.

    Koopman (1984), Biometrics 40, 513-517. At a ratio of 1 the score is the pooled z.
    """
    # The likeliest control rate under the ratio is a root of a quadratic; a baseline stays as it is.
    share = variant.size / (variant.size + control.size)
    converted, control_converted = share * variant.mean, (1 - share) * control.mean
    linear, constant = ratio * (share + control_converted) + converted + 1 - share, converted + control_converted
    fitted = 2 * constant / (linear + np.sqrt(np.maximum(linear**2 - 4 * ratio * constant, 0)))
    score, likelihood = _misfit(variant, fitted * ratio)
    control_score, control_likelihood = _misfit(control, fitted)
    fixed = np.isinf(control.size)
    return score + np.where(fixed, 0, control_score), likelihood + np.where(fixed, 0, control_likelihood)


def rate_z(variant: Sample, control: Sample, ratio: Array | float = 1.0) -> Array:
    smaller = np.maximum(np.minimum(*ratio_statistics(variant, control, ratio)), 0)
    return np.asarray(np.sign(variant.mean - ratio * control.mean) * np.sqrt(smaller))


@quiet
def rate_lift_interval(variant: Sample, control: Sample, z: Array) -> Interval:
    """The lifts that `rate_z` doesn't reject. With no control conversions it has no upper end."""
    edge, limits = np.full((2, *z.shape), WIDEST_LOG_RATIO), np.stack([z, -z])
    ends = bisect(lambda point: rate_z(variant, control, np.exp(point)) < limits, -edge, edge, steps=30)
    low, high = np.where(np.abs(ends) > WIDEST_LOG_RATIO - 1e-3, ends * np.inf, ends)
    return Interval(
        np.expm1(np.where(variant.mean > 0, low, -np.inf)), np.expm1(np.where(control.mean > 0, high, np.inf))
    )


@quiet
def fieller_interval(variant: Sample, control: Sample, z: Array) -> Interval:
    """For the lift of a mean; unbounded if the control's may be 0. Fieller (1954), JRSS B 16, 175-185."""
    ratio = variant.mean / control.mean
    doubt = z**2 * control.squared_error / control.mean**2
    reach = np.sqrt(doubt * ratio**2 + (1 - doubt) * z**2 * variant.squared_error / control.mean**2)
    centre, reach = np.sign(control.mean) * (ratio / (1 - doubt) - 1), reach / (1 - doubt)
    return Interval(np.where(doubt < 1, centre - reach, -np.inf), np.where(doubt < 1, centre + reach, np.inf))


@quiet
def mean_t(variant: Sample, control: Sample) -> Array:
    own, pooled = welch_t(variant, control)[0], welch_t(*_with_pooled_variance(variant, control))[0]
    return np.asarray(np.sign(own) * np.minimum(np.abs(own), np.abs(pooled)))


def mean_lift_interval(variant: Sample, control: Sample, t: Array) -> Interval:
    return fieller_interval(variant, control, t).union(fieller_interval(*_with_pooled_variance(variant, control), t))


@quiet
def _with_pooled_variance(variant: Sample, control: Sample) -> tuple[Sample, Sample]:
    share = np.where(np.isinf(control.size), 1, variant.size / (variant.size + control.size))
    variance = share * variant.variance + (1 - share) * control.variance
    return variant._replace(variance=variance), control._replace(variance=variance)


def _misfit(sample: Sample, fitted: Array) -> tuple[Array, Array]:
    fitted = np.clip(fitted, 1e-300, 1 - 1e-15)
    pearson = (sample.mean - fitted) ** 2 / (fitted * (1 - fitted))
    deviance = special.rel_entr(sample.mean, fitted) + special.rel_entr(1 - sample.mean, 1 - fitted)
    return sample.size * pearson, 2 * sample.size * deviance
