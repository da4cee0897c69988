"""A Gaussian and a Beta, fitted to a frequency table by maximum likelihood."""

from typing import NamedTuple

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, normal_density, quiet
from liftwatch.stats.posterior import Beta


class GaussianFit(NamedTuple):
    mean: float
    sd: float

    @property
    def name(self) -> str:
        return "Gaussian"

    def density(self, x: Array) -> Array:
        return normal_density((x - self.mean) / self.sd) / self.sd

    def above(self, x: Array | float) -> Array:
        return np.asarray(special.ndtr((self.mean - x) / self.sd))


class BetaFit(NamedTuple):
    a: float
    b: float
    top: float  # 1, or 100 for percentages

    @property
    def name(self) -> str:
        return "Beta"

    def density(self, x: Array) -> Array:
        return np.asarray(np.exp(Beta(np.asarray(self.a), np.asarray(self.b)).log_density(x / self.top)) / self.top)

    def above(self, x: Array | float) -> Array:
        return np.asarray(special.betainc(self.b, self.a, 1 - np.clip(x / self.top, 0, 1)))


Fit = GaussianFit | BetaFit


@quiet
def fit_distributions(values: Array, users: Array) -> list[Fit]:
    """The likelier first. The Beta is left out unless all values lie within 0 to 1, or 0 to 100."""
    share = users / users.sum()
    gaussian = GaussianFit(mean := float(share @ values), float(share @ (values - mean) ** 2) ** 0.5)
    if values.min() < 0 or values.max() > 100:
        return [gaussian]
    top = 1.0 if values.max() <= 1 else 100.0
    # A Beta has no room for exactly 0 or 1: move those halfway to the nearest other value.
    inner = values[(values > 0) & (values < top)]
    inside = np.clip(values, inner.min(initial=top / 2) / 2, (top + inner.max(initial=top / 2)) / 2)
    fits: list[Fit] = [gaussian, BetaFit(*_beta_parameters(inside / top, share), top)]
    return sorted(fits, key=lambda fit: -(share @ np.log(fit.density(inside))))


def fits_well(fit: Fit, values: Array, users: Array) -> bool:
    """The largest gap to the sorted sample's own curve is within Lilliefors' (1967) 1% limit, or 2 points."""
    reached, fitted = users.cumsum() / users.sum(), 1 - fit.above(values)
    gap = max((reached - fitted).max(), (fitted - reached + users / users.sum()).max())
    return bool(gap < max(1.031 / users.sum() ** 0.5, 0.02))


def _beta_parameters(values: Array, share: Array) -> tuple[float, float]:
    """Newton's method, from the method of moments."""
    mean = share @ values
    shape = np.array([mean, 1 - mean]) * (mean * (1 - mean) / (share @ (values - mean) ** 2) - 1)
    logs = np.array([share @ np.log(values), share @ np.log1p(-values)])
    for _ in range(50):
        gradient = logs - special.digamma(shape) + special.digamma(shape.sum())
        own, shared = special.zeta(2, shape), special.zeta(2, shape.sum())
        step = (gradient + (gradient / own).sum() / (1 / shared - (1 / own).sum())) / own
        if not (np.abs(step) > 1e-7 * shape).any():
            break
        shape = np.maximum(shape + step, shape / 4)
    return float(shape[0]), float(shape[1])
