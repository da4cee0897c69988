"""From one metric's stored rows to what each day added, as arrays of shape (segments, days, arms)."""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from liftwatch.analysis.arms import Arms, natural_order
from liftwatch.model.calendar import period_of
from liftwatch.model.facts import EVERYONE, Array, Counts, Frequencies, Kind, Metric, MetricFacts
from liftwatch.settings import ExperimentSettings, MetricSettings
from liftwatch.settings.values import folded
from liftwatch.stats.arrays import Sample, quiet
from liftwatch.stats.resampling import quantile

# The sums that describe a group of visitors lie along the first axis; a rate needs only the first three.
VISITORS, TOTAL, PARTNER, SQUARES, PARTNER_SQUARES = range(5)  # the sixth is of value × partner
Rows = TypeVar("Rows", Counts, Frequencies)
LONGEST_GAP = 2  # rows that one arm may miss before its silence counts as no visitors


class FrequencyTable(NamedTuple):
    """In order of value."""

    value: Array
    partner: Array
    users: Array


@dataclass(frozen=True)
class Daily:
    metric: Metric
    segments: list[str]
    sums: Array
    blank: Array  # the days left out for a blank cell or a missing row
    cap: float = np.nan
    tables: dict[tuple[int, int], FrequencyTable] | None = None  # by (segment, arm), on the last day

    @property
    def sizes(self) -> Array:
        """The denominator of the mean."""
        return np.asarray(self.sums[PARTNER if self.metric.per else VISITORS])


def kept_periods(periods: Array, settings: ExperimentSettings) -> Array:
    keep = np.ones(len(periods), bool)
    if settings.start is not None:
        keep &= periods >= period_of(settings.start)
    if settings.end is not None:
        keep &= periods <= period_of(settings.end)
    for day in settings.exclude_dates:
        keep &= periods != period_of(day)
    return keep


def daily_sums(
    facts: MetricFacts, periods: Array, shown: Array, arms: Arms, dates: ExperimentSettings, settings: MetricSettings
) -> Daily:
    """`periods` are all that are stored, since running totals need those before the start;
    `shown` picks the result's."""
    metric, counts, frequencies = facts
    exposed = periods - metric.window
    keep, launch = kept_periods(exposed, dates), None if dates.launch is None else period_of(dates.launch)
    spelt = {folded(segment): segment for segment in dict.fromkeys(counts.segment.tolist()) if segment != EVERYONE}
    segments = [EVERYONE, *sorted(spelt.values(), key=natural_order)]
    names = arms.names if launch is None else [arms.source]
    shape = (len(segments), len(periods), len(names))

    def located(rows: Rows) -> tuple[Rows, tuple[Array, ...]]:
        """Without the arms that are only outside the experiment's dates."""
        arm = _codes(rows.variant, names)
        rows = rows if (arm >= 0).all() else type(rows)(*(column[arm >= 0] for column in rows))
        return rows, (_codes(rows.segment, segments), np.searchsorted(periods, rows.period), arm[arm >= 0])

    cap, tables = np.nan, None
    if frequencies is None:
        sums, blank = _from_counts(metric, *located(counts), shape)
    else:
        frequencies, (segment, day, arm) = located(frequencies)
        table = FrequencyTable(frequencies.value, frequencies.partner, frequencies.users * keep[day])
        sums, cap = _from_frequencies(table, (segment, day, arm), shape, settings.cap)
        table = table._replace(value=np.fmin(table.value, cap))
        blank = np.zeros(len(periods), bool)
        tables = _tables(table, segment, arm if launch is None else exposed[day] >= launch, len(arms.names))
    if launch is not None:
        after = (exposed >= launch)[:, None]
        sums = np.concatenate([sums * ~after, sums * after], axis=-1)
    return Daily(metric, segments, (sums * keep[:, None])[:, :, shown], (blank & keep)[shown], cap, tables)


@quiet
def sample_of(metric: Metric, sums: Array, *, adjusted: bool = True) -> Sample:
    if metric.kind in (Kind.RATE, Kind.OVERLAP):
        return Sample.of_counts(sums[TOTAL], sums[PARTNER if metric.per else VISITORS])
    size = sums[VISITORS]
    mean, partner, square, partner_square, cross = sums[1:] / np.where(size > 0, size, np.nan)
    variance, partner_variance, covariance = square - mean**2, partner_square - partner**2, cross - mean * partner
    if metric.per:  # a ratio varies as value - ratio * partner does, by the delta method
        slope = mean = mean / partner
        scale = partner**2
    elif metric.covariate and adjusted:
        slope, centre = _cuped(sums)
        mean, scale = mean - slope * (partner - centre), 1
    else:
        slope, scale = np.zeros(()), 1
    variance = (variance - 2 * slope * covariance + slope**2 * partner_variance) / scale
    return Sample(size, mean, np.where(variance > 1e-13 * square / scale, variance, 0) * size / (size - 1))


@quiet
def _cuped(sums: Array) -> tuple[Array, Array]:
    """The slope on the covariate, and its mean, over all arms. Deng, Xu, Kohavi and Walker (2013), WSDM."""
    pooled = sums.sum(axis=-1, keepdims=True)
    _, mean, partner, _, partner_square, cross = pooled / pooled[VISITORS]
    spread = partner_square - partner**2
    return np.where(spread > 1e-13 * partner_square, (cross - mean * partner) / spread, 0), partner


def cuped_slope(daily: Daily, segment: int) -> float:
    return float(_cuped(daily.sums[:, segment].sum(axis=1))[0][0]) if daily.metric.covariate else 0.0


def _codes(labels: Array, names: list[str]) -> Array:
    index, listed = {folded(name): code for code, name in enumerate(names)}, labels.tolist()
    code = {label: index.get(folded(label), -1) for label in set(listed)}
    return np.fromiter(map(code.__getitem__, listed), np.intp, len(listed))


@quiet
def _from_counts(
    metric: Metric, counts: Counts, cells: tuple[Array, ...], shape: tuple[int, ...]
) -> tuple[Array, Array]:
    sums, seen = np.zeros((3 if metric.kind in (Kind.RATE, Kind.OVERLAP) else 6, *shape)), np.zeros(shape, bool)
    sums[VISITORS][cells], sums[TOTAL][cells], sums[PARTNER][cells] = counts.visitors, counts.total, counts.per
    seen[cells] = True
    if metric.kind is Kind.VALUE:
        sums[SQUARES][cells] = counts.squares
    blank = np.asarray(np.isnan(sums[:, 0]).any(axis=(0, 2)))
    if not metric.per_user and not seen[0].all():
        blank |= _missing_arm(np.nan_to_num(sums[VISITORS, 0]), seen[0])
    seen &= ~blank[:, None]
    sums = np.where(seen, sums, 0)
    if metric.cumulative:
        latest = np.maximum.accumulate(seen * np.arange(shape[1])[:, None], axis=1)
        sums = np.diff(np.take_along_axis(sums, latest[None], axis=2), axis=2, prepend=0)
    if metric.kind is Kind.COUNT:  # each period is one observation
        sums[VISITORS], sums[SQUARES] = seen, sums[TOTAL] ** 2
    return sums, blank


def _missing_arm(visitors: Array, seen: Array) -> Array:
    """A row that is absent where ten visitors were due is a gap in the export, not a zero."""
    so_far, days = visitors.cumsum(axis=0) - visitors, np.arange(len(seen))[:, None]
    due = so_far / so_far.sum(axis=1, keepdims=True) * visitors.sum(axis=1, keepdims=True)
    absent_for = days - np.maximum.accumulate(seen * days, axis=0)
    return np.asarray((~seen & (due >= 10) & (absent_for <= LONGEST_GAP)).any(axis=1))


def _from_frequencies(
    table: FrequencyTable, cells: tuple[Array, ...], shape: tuple[int, ...], cap: str | None
) -> tuple[Array, float]:
    def sums_by(cell: Array, count: int, value: Array, users: Array) -> Array:
        terms = (1, value, table.partner, value**2, table.partner**2, value * table.partner)
        return np.stack([np.bincount(cell, users * term, count) for term in terms])

    if cap is None or not cap.startswith("p"):
        limit = float(cap or np.nan)
        flat = sums_by(
            np.ravel_multi_index(cells, shape), int(np.prod(shape)), np.fmin(table.value, limit), table.users
        )
        return flat.reshape(6, *shape), limit
    segment, day, arm = cells
    values, rank = np.unique(table.value, return_inverse=True)
    running, limit = np.zeros((6, *shape)), np.nan
    for today in range(shape[1]):  # each day is capped by what was known on it
        users = table.users * (day <= today)
        limit = _threshold(values, np.bincount(rank, users * (segment == 0)), float(cap[1:]) / 100)
        flat = sums_by(segment * shape[2] + arm, shape[0] * shape[2], np.fmin(table.value, limit), users)
        running[:, :, today] = flat.reshape(6, shape[0], shape[2])
    return np.diff(running, axis=2, prepend=0), limit


def _threshold(values: Array, users: Array, share: float) -> float:
    """Where so few buy that the percentile is 0, capping there would erase the metric: it is taken among buyers."""
    for counted in (users, users * (values != 0)):
        if counted.sum() > 0 and (limit := quantile(values, counted, share)) != 0:
            return limit
    return np.nan


def _tables(table: FrequencyTable, segment: Array, arm: Array, arms: int) -> dict[tuple[int, int], FrequencyTable]:
    keys = np.stack([table.partner, table.value, segment * arms + arm])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order], prepend=np.nan).any(axis=0))
    users = np.add.reduceat(table.users[order], starts)
    (partner, value, group), users = keys[:, order[starts[users > 0]]], users[users > 0]
    groups, firsts = np.unique(group, return_index=True)
    return {
        divmod(int(code), arms): FrequencyTable(value[first:last], partner[first:last], users[first:last])
        for code, first, last in zip(groups, firsts, [*firsts[1:], len(group)], strict=False)
    }
