"""Posteriors by integration: Beta from a Beta(1, 1) prior for rates, Student's t for means."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from liftwatch.stats.approximate import as_student, welch_t
from liftwatch.stats.arrays import Array, Interval, Sample, bisect, normal_density, quiet
from liftwatch.stats.intervals import fieller_interval

Z_95 = float(special.ndtri(0.975))
NEARLY_NORMAL = 40  # from this many conversions and non-conversions, four cumulants give the quantiles


class Posterior(NamedTuple):
    prob_higher: Array
    credible_low: Array  # 95%, of the lift
    credible_high: Array
    shortfall: Array  # E[max(control - variant, 0)]
    excess: Array  # E[max(variant - control, 0)]


class Beta(NamedTuple):
    a: Array
    b: Array

    @classmethod
    def after(cls, sample: Sample) -> "Beta":
        return cls(1 + sample.conversions, 1 + sample.size - sample.conversions)

    @property
    def mean(self) -> Array:
        return np.asarray(self.a / (self.a + self.b))

    def at(self, rows: Array) -> "Beta":
        return Beta(self.a[rows], self.b[rows])

    def credible_interval(self) -> Interval:
        return Interval(special.betaincinv(self.a, self.b, 0.025), special.betaincinv(self.a, self.b, 0.975))

    def log_density(self, rate: Array) -> Array:
        kernel = special.xlogy(self.a - 1, rate) + special.xlog1py(self.b - 1, -rate)
        return np.asarray(kernel - special.betaln(self.a, self.b))


@quiet
def rate_posterior(variant: Sample, control: Sample) -> Posterior:
    """The losses follow from the recurrences in Cook (2005), "Exact calculation of beta inequalities"."""
    x, y = Beta.after(variant), Beta.after(control)
    lower = _ratio_distribution(x, y, nodes=40)(np.zeros(len(x.a)))
    overlap = np.exp(special.betaln(x.a + y.a, x.b + y.b) - special.betaln(*x) - special.betaln(*y))
    shortfall = (y.mean - x.mean) * lower + overlap * (1 / (x.a + x.b) + 1 / (y.a + y.b))
    low, high = (np.expm1(_log_ratio_quantile(x, y, z)) for z in (-Z_95, Z_95))
    return _posterior(1 - lower, Interval(low, high), shortfall, x.mean - y.mean)


def baseline_posterior(variant: Sample, baseline: Array) -> Posterior:
    x = Beta.after(variant)
    lower = special.betainc(x.a, x.b, baseline)
    shortfall = baseline * lower - x.mean * special.betainc(x.a + 1, x.b, baseline)
    low, high = x.credible_interval()
    return _posterior(1 - lower, Interval(low / baseline - 1, high / baseline - 1), shortfall, x.mean - baseline)


@quiet
def mean_posterior(variant: Sample, control: Sample) -> Posterior:
    """Flat priors, with Welch's approximation to the Behrens-Fisher distribution."""
    t, freedom = welch_t(variant, control)
    error = np.sqrt(variant.squared_error + control.squared_error)
    shortfall = error * (normal_density(t) - t * special.ndtr(-t))
    credible = fieller_interval(variant, control, as_student(np.asarray(Z_95), freedom))
    return _posterior(special.stdtr(freedom, t), credible, shortfall, variant.mean - control.mean)


def _posterior(prob_higher: Array, credible: Interval, shortfall: Array, difference: Array) -> Posterior:
    return Posterior(
        np.clip(prob_higher, 0, 1), *credible, np.maximum(shortfall, 0), np.maximum(shortfall + difference, 0)
    )


def _log_cumulant(x: Beta, order: int) -> Array:
    if order == 1:
        return np.asarray(special.digamma(x.a) - special.digamma(x.a + x.b))
    scale = (-1) ** order * special.gamma(order)
    return np.asarray(scale * (special.zeta(order, x.a) - special.zeta(order, x.a + x.b)))


def _ratio_distribution(x: Beta, y: Beta, nodes: int) -> Callable[[Array], Array]:
    """r -> P(log X/Y <= r), by the trapezoid rule over the narrower of the two, on the logit scale."""
    over_x = x.b / (x.a * (x.a + x.b)) < y.b / (y.a * (y.a + y.b))
    a, b, wide_a, wide_b = (np.where(over_x, *pair)[:, None] for pair in zip((*x, *y), (*y, *x), strict=True))
    steps = np.linspace(-2.3, 2.3, nodes)  # sinh reaches the exponential tails of small counts
    logit = np.log(a / b) + np.sqrt(1 / a + 1 / b) * 3 * np.sinh(steps)
    log_weight = a * special.log_expit(logit) + b * special.log_expit(-logit)
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True)) * np.cosh(steps)
    weight /= weight.sum(axis=1, keepdims=True)
    rate = special.expit(logit)

    def distribution(log_ratio: Array) -> Array:
        edge = np.minimum(rate * np.exp(np.where(over_x, -log_ratio, log_ratio))[:, None], 1)
        below = (weight * special.betainc(wide_a, wide_b, edge)).sum(axis=1)
        return np.asarray(np.where(over_x, 1 - below, below))

    return distribution


def _log_ratio_quantile(x: Beta, y: Beta, z: float) -> Array:
    """Cornish and Fisher's (1938) expansion, polished by the secant method where counts are small."""
    mean, variance, third, fourth = (_log_cumulant(x, k) + (-1) ** k * _log_cumulant(y, k) for k in (1, 2, 3, 4))
    sd, skew, kurtosis = np.sqrt(variance), third / variance**1.5, fourth / variance**2
    point = mean + sd * (z + skew * (z**2 - 1) / 6 + kurtosis * (z**3 - 3 * z) / 24 - skew**2 * (2 * z**3 - 5 * z) / 36)
    # A density that is still high near a rate of 1 puts a kink in the integrand: a finer rule, and a surer search.
    kinked = np.minimum(x.b, y.b) < 10
    if (rows := ~kinked & (np.minimum.reduce([*x, *y]) < NEARLY_NORMAL)).any():
        point[rows] = _secant(_ratio_distribution(x.at(rows), y.at(rows), nodes=32), z, point[rows], sd[rows])
    if kinked.any():
        distribution = _ratio_distribution(x.at(kinked), y.at(kinked), nodes=384)
        low, high = (mean - 4 * sd)[kinked], (mean + 4 * sd)[kinked]
        point[kinked] = bisect(lambda ratio: distribution(ratio) > special.ndtr(z), low, high, steps=18)
    return np.asarray(point)


def _secant(distribution: Callable[[Array], Array], z: float, point: Array, sd: Array) -> Array:
    last_point = last_miss = np.full_like(point, np.nan)
    for _ in range(3):
        miss = special.ndtri(np.clip(distribution(point), 1e-9, 1 - 1e-9)) - z
        slope = (point - last_point) / (miss - last_miss)
        last_point, last_miss = point, miss
        point = point - miss * np.where((slope > 0) & (slope < 5 * sd), slope, sd)
    return point
