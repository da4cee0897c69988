"""Comparing arms within each period of steady split, never across a change of split."""

from typing import NamedTuple

import numpy as np

from liftwatch.analysis.daily import sample_of
from liftwatch.model.facts import Array, Kind, Metric
from liftwatch.stats.arrays import Sample, quiet

DEFAULT_LAG = 7


class SplitChange(NamedTuple):
    """Indices of days."""

    start: int
    evident: int
    counted_from: int  # until then, late conversions still arrive at the old split


def with_lag(changes: list[tuple[int, int]], periods: Array, lag: int, *, only_after_steady: bool) -> list[SplitChange]:
    """A split that moves every day or two, as unchecked ones may, would leave nothing to count."""
    earlier_starts = [0, *(start for start, _ in changes)]
    return [
        SplitChange(start, evident, start)
        if only_after_steady and start - earlier < 4
        else SplitChange(start, evident, int(np.searchsorted(periods, periods[start] + lag)))
        for (start, evident), earlier in zip(changes, earlier_starts, strict=False)
    ]


def left_out(changes: list[SplitChange], days: int) -> Array:
    mask = np.zeros(days, bool)
    for change in changes:
        mask[change.evident : change.counted_from] = True
    return mask


def column(arms: Sample, arm: int) -> Sample:
    """One arm, repeated in every arm's place."""
    return Sample(*(np.broadcast_to(field[..., arm : arm + 1], field.shape) for field in arms))


@quiet
def against(metric: Metric, running: Array, changes: list[SplitChange], control: int) -> tuple[Sample, Sample]:
    """Every arm, and the control as it compares with each, as of each day.

    Periods get Mantel and Haenszel's (1959) weights. The result is one sample for each arm with the
    weighted mean and the size that gives its precision, so every method can take it as it would totals.
    """
    if not changes:
        arms = sample_of(metric, running)
        return arms, column(arms, control)
    starts, evident, counted_from = np.array(changes).T
    counted_from, ends = np.append(0, counted_from), np.arange(running.shape[2]) + 1
    current = np.searchsorted(evident, ends - 1, side="right")
    padded = np.pad(running, ((0, 0), (0, 0), (1, 0), (0, 0)))

    def weighted_sums(first: Array, end: Array) -> Array:
        arms = sample_of(metric, padded[:, :, end] - padded[:, :, np.minimum(first, end)])
        pair = np.array([arms, column(arms, control)]).swapaxes(0, 1)
        size, mean, variance = pair
        weight = np.where((size > 0).all(axis=0), 1 / (1 / size).sum(axis=0), 0) * np.ones_like(size)
        return np.nan_to_num([weight, weight * mean, weight**2 / size, weight**2 * variance / size], posinf=0, neginf=0)

    closed = np.pad(weighted_sums(counted_from[:-1], starts).cumsum(axis=3), ((0, 0),) * 3 + ((1, 0), (0, 0)))
    weight, total, inverse_size, spread = closed[:, :, :, current] + weighted_sums(counted_from[current], ends)
    size, mean, variance = np.nan_to_num(weight**2 / inverse_size), total / weight, spread / inverse_size
    if metric.kind is Kind.RATE:
        mean = np.clip(mean, 0, 1)
        variance = mean * (1 - mean)
    return Sample(size[0], mean[0], variance[0]), Sample(size[1], mean[1], variance[1])
