"""Group-sequential boundaries by alpha spending. Lan and DeMets (1983), Biometrika 70, 659-663."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, bisect, normal_density, quiet

SPENT_BY_PLAN_END = 0.9
HIGHEST_CORRELATION = 0.9998  # the rule below can't resolve a smaller step; a lower figure errs on the safe side

# Gauss-Legendre points on the 7 units below a boundary, crowded towards it, in rising order.
_nodes, _weights = np.polynomial.legendre.leggauss(28)
DEPTHS = 7 * ((1 - _nodes) / 2) ** 2
WEIGHTS = 7 * (1 - _nodes) / 2 * _weights


def share_spent(elapsed: Array) -> Array:
    """Of alpha, by `elapsed` plans: as the cube, and past the plan half of what is left in each further one."""
    past_the_plan = 1 - (1 - SPENT_BY_PLAN_END) * 0.5 ** (elapsed - 1)
    return np.asarray(np.where(elapsed <= 1, SPENT_BY_PLAN_END * elapsed**3, past_the_plan))


@quiet
def boundaries(information: Array, spend: Array) -> Array:
    """The |z| to cross at each look, for tests in rows and looks in columns.

    `spend` is the two-sided alpha that each look adds; with none, there is no look and the boundary is
    infinite. Each side gets half. The recursion of Armitage, McPherson and Rowe (1969) is carried on
    the chance of not having crossed given z, which is smooth however small the steps are.
    """
    tests = len(spend)
    result = np.full(spend.shape, np.inf)
    bound, clear = np.zeros(tests), np.ones((tests, len(DEPTHS)))
    seen, spent = np.zeros(tests), np.zeros(tests)
    for look in range(spend.shape[1]):
        rows = np.flatnonzero(spend[:, look] > 0)
        now, step = information[rows, look], np.maximum(spend[rows, look] / 2, 1e-300)
        overlap = np.nan_to_num(np.minimum(now, seen[rows]) / np.maximum(now, seen[rows]))
        correlation = np.minimum(np.sqrt(overlap), HIGHEST_CORRELATION)
        first = spent[rows] == 0
        spent[rows] += step
        before = np.where(first, 40, bound[rows])
        bound[rows] = _next_bound(before, clear[rows], correlation, step, spent[rows])
        clear[rows] = _carry(before, clear[rows], correlation, bound[rows])
        seen[rows], result[rows, look] = now, bound[rows]
    return result


def _next_bound(before: Array, clear: Array, correlation: Array, step: Array, spent: Array) -> Array:
    points = before[:, None] - DEPTHS
    mass, spread = WEIGHTS * normal_density(points) * clear, np.sqrt(1 - correlation**2)[:, None]
    centres = correlation[:, None] * points

    def too_high(bound: Array) -> Array:
        return np.asarray((mass * special.ndtr((centres - bound[:, None]) / spread)).sum(axis=1) < step)

    low, high = -special.ndtri(spent), -special.ndtri(step)
    # After a far higher boundary the grid misses the mass, and what was spent there is too little to matter.
    return np.where(before - high > 2, high, bisect(too_high, low, high, steps=13))


def _carry(before: Array, clear: Array, correlation: Array, bound: Array) -> Array:
    """Averages `clear`, taken as piecewise linear, over the last look's z given each new point."""
    spread = np.sqrt(1 - correlation**2)[:, None]
    headroom = (before[:, None] - correlation[:, None] * (bound[:, None] - DEPTHS)) / spread
    slopes = np.pad(np.diff(clear) / -np.diff(DEPTHS), ((0, 0), (1, 1)))
    gaps = headroom[:, :, None] - (DEPTHS / spread)[:, None, :]
    ramps = gaps * special.ndtr(gaps) + normal_density(gaps)
    bends = (ramps * np.diff(slopes)[:, None, :]).sum(axis=2) * spread
    return np.asarray(np.clip(clear[:, -1:] * special.ndtr(headroom) + bends, 0, 1))
