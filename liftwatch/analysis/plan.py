"""The traffic that the verdict needs to find a lift, or the lift that given traffic can find."""

import math
from typing import NamedTuple

import numpy as np

from liftwatch.analysis.study import DEFAULT_PLANNED_DAYS
from liftwatch.analysis.verdict import FULL_WEEK, earliest_win
from liftwatch.errors import Mistake
from liftwatch.stats.arrays import bisect
from liftwatch.stats.power import equivalent_critical_value, fixed_sample_size, sample_size
from liftwatch.stats.sequential import boundaries, share_spent

NOISE_CHECK_COST = 0.05  # its false alarms add about this share to the misses
MOST_LOOKS = 120  # more looks than this barely change the answer


class Needs(NamedTuple):
    lift: float
    planned_days: int
    visitors_per_arm: int
    visitors_per_day: int  # in all arms
    fixed_sample_per_arm: int


def plan(
    rate: float,
    lift: float | None,
    daily_visitors: int | None,
    days: int | None,
    *,
    arms: int,
    alpha: float,
    power: float,
) -> Needs:
    each = alpha / (arms - 1)
    if lift is None:
        if daily_visitors is None:
            raise Mistake("Give --lift for the traffic it needs, or --daily-visitors for the lift that they can find.")
        days = days or DEFAULT_PLANNED_DAYS
        critical, available = _critical(days, each, power), daily_visitors * days / arms
        if sample_size(rate, np.ones(()), critical, power) > available:
            raise Mistake("That is too little traffic to find any lift. Give more --planned-days.")
        found = bisect(
            lambda to: sample_size(rate, to, critical, power) < available, np.array(rate), np.ones(()), steps=40
        )
        lift = float(found) / rate - 1
    target = np.array(rate * (1 + lift))
    if lift == 0 or not 0 < target <= 1:
        raise Mistake(f"A --lift of {lift:.0%} on a rate of {rate:.1%} is not possible. Write +10% as 0.1 or 10%.")

    def needed(planned_days: int) -> float:
        return float(sample_size(rate, target, _critical(planned_days, each, power), power))

    if days is None:
        days = DEFAULT_PLANNED_DAYS
        for _ in range(3 if daily_visitors else 0):  # the number of looks bears a little on the traffic
            days = max(math.ceil(needed(days) * arms / (daily_visitors or 1)), FULL_WEEK)
    size, fixed = needed(days), float(fixed_sample_size(rate, target, alpha=each, power=power))
    return Needs(lift, days, math.ceil(size), math.ceil(round(size * arms / days, 3)), math.ceil(fixed))


def _critical(days: int, alpha: float, power: float) -> float:
    elapsed = np.linspace(0, 1, min(days, MOST_LOOKS) + 1)
    bounds = boundaries(elapsed[None, 1:], alpha * np.diff(share_spent(elapsed))[None])[0]
    lost = NOISE_CHECK_COST * (1 - power) * (days > 2)
    return equivalent_critical_value(np.where(elapsed[1:] * days < earliest_win(days) - 1e-9, 40, bounds), power, lost)
