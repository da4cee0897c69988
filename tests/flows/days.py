"""Days of counts for the flows' tests, and the last day's result."""

import numpy as np

EVEN, WINS = [(50, 1000), (50, 1000)], [(50, 1000), (90, 1000)]


def last(project, *fields):
    (only,) = project.exported(all_days=False)["results"]
    return tuple(only[field] for field in fields)


def noisy(days, lift=0.3):
    rng = np.random.default_rng(1)
    return [
        [(rng.binomial(n, rate), n) for n, rate in zip(rng.poisson(1000, 2), (0.05, 0.05 * (1 + lift)), strict=True)]
        for _ in range(days)
    ]
