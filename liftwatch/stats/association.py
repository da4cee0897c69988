"""How two series move together: correlations and fitted lines."""

from typing import NamedTuple

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, quiet


class Line(NamedTuple):
    slope: float
    intercept: float


class LeastSquares(NamedTuple):
    line: Line
    slope_error: float
    level_error: float  # of the line at the centre
    centre: float
    critical: float  # Student's t for 95%

    @property
    def slope_interval(self) -> tuple[float, float]:
        reach = self.critical * self.slope_error
        return self.line.slope - reach, self.line.slope + reach

    def x_for(self, y: float) -> tuple[float, float, float]:
        """Where a clearly rising line reaches `y`, with Fieller's 95% interval."""
        offset = (y - self.line.intercept) / self.line.slope - self.centre
        doubt = (self.critical * self.slope_error / self.line.slope) ** 2
        reach = (doubt * offset**2 + (1 - doubt) * (self.critical * self.level_error / self.line.slope) ** 2) ** 0.5
        low, high = (self.centre + (offset + side * reach) / (1 - doubt) for side in (-1, 1))
        return self.centre + offset, low, high


@quiet
def pearson_r(x: Array, y: Array) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


@quiet
def kendall_tau_b(x: Array, y: Array) -> float:
    """Kendall (1945), Biometrika 33, 239-251. Here because importing `scipy.stats` takes longer than a report."""
    x_rank, y_rank = np.searchsorted(np.sort(x), x), np.searchsorted(np.sort(y), y)
    both = np.sort(x_rank * len(x) + y_rank)
    pairs = len(x) * (len(x) - 1) / 2
    # A value's place in order, less the place of its first equal, counts the ties before it.
    x_ties, y_ties, both_ties = (pairs - rank.sum() for rank in (x_rank, y_rank, np.searchsorted(both, both)))
    agreement = pairs - x_ties - y_ties + both_ties - 2 * _inversions(both % len(x))
    return float(agreement / np.sqrt((pairs - x_ties) * (pairs - y_ties)))


@quiet
def least_squares(x: Array, y: Array) -> LeastSquares:
    across = x - x.mean()
    slope = across @ y / (across @ across)
    residuals = y - y.mean() - slope * across
    variance = residuals @ residuals / (len(x) - 2)
    return LeastSquares(
        Line(float(slope), float(y.mean() - slope * x.mean())),
        float(np.sqrt(variance / (across @ across))),
        float(np.sqrt(variance / len(x))),
        float(x.mean()),
        float(special.stdtrit(len(x) - 2, 0.975)),
    )


@quiet
def median_median_line(x: Array, y: Array) -> Line:
    """Through the medians of the outer thirds, so outliers barely move it. Tukey (1977), Exploratory Data Analysis."""
    outer = (len(x) + 1) // 3
    thirds = np.split(np.stack([x, y])[:, np.argsort(x, kind="stable")], [outer, len(x) - outer], axis=1)
    xs, ys = np.stack([np.median(third, axis=1) for third in thirds], axis=1)
    slope = (ys[2] - ys[0]) / (xs[2] - xs[0])
    return Line(float(slope), float(np.mean(ys - slope * xs)))


def _inversions(ranks: Array) -> int:
    if len(ranks) <= 128:
        return int(np.triu(ranks[:, None] > ranks).sum())
    left, right = np.array_split(ranks, 2)
    across = len(left) * len(right) - np.searchsorted(np.sort(left), right, side="right").sum()
    return _inversions(left) + _inversions(right) + int(across)
