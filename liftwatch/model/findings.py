"""Findings beside the verdict: changes over time, traffic, distributions and funnels."""

from math import nan
from typing import Literal, NamedTuple

from liftwatch.model.facts import Array

CLEAR_CHANGE = 0.95
Series = Literal["rate", "count", "lift", "split"]


class Change(NamedTuple):
    metric: str
    variant: str
    series: Series
    probability: float
    period: int  # the likeliest first one after the change
    low: int
    high: int
    before: float
    after: float
    trend_fits: bool
    periods: Array
    values: Array
    when: Array

    @property
    def clear(self) -> bool:
        return self.probability > CLEAR_CHANGE


class Traffic(NamedTuple):
    metric: str
    visitors: Array
    conversions: Array
    pearson_r: float
    kendall_tau_b: float
    least_squares: tuple[float, float]  # slope and intercept
    median_median: tuple[float, float]
    pulled_apart: bool
    for_goal: tuple[float, float, float] | None  # visitors, with an interval
    goal_from_line: bool  # else from the average rate


class DayFit(NamedTuple):
    metric: str
    variant: str | None
    of_days: bool  # daily rates, not users' values
    histogram: tuple[Array, Array]  # densities and edges
    curves: dict[str, Array]  # each family's density at even steps across the edges; the likelier first
    fits_well: bool
    prob_above: float = nan
    share_above: float = nan


class Distribution(NamedTuple):
    variant: str
    quantiles: Array  # at even steps from 0 to 1
    histogram: tuple[Array, Array]


class FunnelStep(NamedTuple):
    step: str
    earlier: str | None
    chances: dict[str, float]  # by arm: of this step, given the earlier one
    reverse: dict[str, float]  # of the earlier step, given this one; only from per-user rows
    independent: bool | None
    arms_differ: bool
