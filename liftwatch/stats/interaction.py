"""The test of interaction between a variant and a segment."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array


def heterogeneity_p(effects: Array, variances: Array) -> float:
    """Cochran's (1954) Q: do independent groups share one effect? Groups with no estimate take no part."""
    usable = np.isfinite(effects) & np.isfinite(variances) & (variances > 0)
    if usable.sum() < 2:
        return np.nan
    effect, weight = effects[usable], 1 / variances[usable]
    return float(special.chdtrc(len(effect) - 1, weight @ (effect - weight @ effect / weight.sum()) ** 2))
