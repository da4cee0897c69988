"""One metric's comparisons, as arrays of shape (segments, days, variants)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liftwatch.analysis.arms import Arms
from liftwatch.analysis.daily import TOTAL, VISITORS, Daily, sample_of
from liftwatch.analysis.periods import SplitChange, against, column, left_out
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind, Metric
from liftwatch.model.report import Design, Role
from liftwatch.settings import MetricSettings
from liftwatch.stats import noise
from liftwatch.stats.approximate import pooled_rate
from liftwatch.stats.arrays import Sample, quiet
from liftwatch.stats.noise import Noise


class Plan(NamedTuple):
    elapsed: Array  # calendar days, by day with data
    step: int  # the days that one row covers
    days: int
    alpha: float
    metrics: Array  # how many have had data, by day


@dataclass(frozen=True)
class Panel:
    daily: Daily
    role: Role
    settings: MetricSettings
    changes: list[SplitChange]
    totals: Sample  # every arm's plain running totals
    arms: Sample  # every arm, like for like
    variants: list[int]  # the arms that are compared
    controls: Array  # the arm that each is compared with; -1 for a baseline
    variant: Sample
    control: Sample
    noise: Noise
    alpha: Array  # each comparison's share, by segment and day
    present: Array  # which comparisons have a row in the results

    @property
    def metric(self) -> Metric:
        return self.daily.metric

    @property
    def sign(self) -> int:
        return -1 if self.settings.lower_is_better else 1

    @cached_property
    def usable(self) -> Array:
        """Both sides have data that the methods can take."""
        fewest = 0 if self.metric.kind is Kind.RATE else 1
        sides = [
            (side.size > fewest) & np.isfinite(side.mean) & (side.variance >= 0)
            for side in (self.variant, self.control)
        ]
        return np.asarray(sides[0] & sides[1])


@quiet
def build_panel(
    daily: Daily,
    role: Role,
    settings: MetricSettings,
    arms: Arms,
    changes: list[SplitChange],
    plan: Plan,
    baseline: float | None,
    calendar: Calendar,
) -> Panel:
    metric, running = daily.metric, daily.sums.cumsum(axis=2)
    totals = sample_of(metric, running, adjusted=False)
    variants = [] if arms.design is Design.BASELINE and baseline is None else arms.variants
    comparable = _like_for_like(metric, running, changes) if changes else sample_of(metric, running)
    if arms.design is Design.BASELINE:
        controls, variant, spread = np.full(totals.size.shape, -1), totals, _no_noise(totals)
        control = Sample(*(np.full(totals.size.shape, fixed) for fixed in (np.inf, baseline or np.nan, 0.0)))
    else:
        ranked = arms.design is Design.RANKING
        controls = _best_other(comparable, settings.lower_is_better) if ranked else np.zeros(totals.size.shape, int)
        variant, control, spread = _compared(daily, running, changes, controls)
    if not arms.design.randomised and calendar is not Calendar.NONE and variants:
        spread = _unrandomised_noise(daily, variant, control, arms.design)

    seen = running[VISITORS] > 0
    known = seen[0] | (arms.shares is not None) | ~seen[0, -1]
    segment_known = seen.any(axis=2) | ((np.arange(len(seen)) == 0)[:, None] & ~seen[0, -1].any())
    alpha = plan.alpha / _tests(role, arms.design, known.sum(axis=1), plan.metrics, segment_known)
    chosen = np.s_[..., variants]
    return Panel(
        daily,
        role,
        settings,
        changes,
        totals,
        comparable,
        variants,
        controls[chosen],
        variant.at(chosen),
        control.at(chosen),
        Noise(spread.factor[chosen], spread.freedom[chosen]),
        alpha[..., None],
        (segment_known[..., None] & known)[chosen],
    )


def _tests(role: Role, design: Design, arms: Array, metrics: Array, segment_known: Array) -> Array:
    """Bonferroni's divisor. Only what had appeared by a day counts on it, so no day sees the future."""
    comparisons = {Design.RANKING: arms * (arms - 1) / 2, Design.BASELINE: arms}.get(design, arms - 1)
    family = np.tile(metrics * segment_known[1:].sum(axis=0), (len(segment_known), 1))
    family[0] = 1 if role == "primary" else metrics - 1
    return np.asarray(np.maximum(comparisons, 1) * np.maximum(family, 1))


def _like_for_like(metric: Metric, running: Array, changes: list[SplitChange]) -> Sample:
    """Each arm's difference from the first, on one common level."""
    arms, first = against(metric, running, changes, 0)
    level = first.at(np.s_[..., 1:2])
    mean = np.concatenate([level.mean, (arms.mean - first.mean + level.mean)[..., 1:]], axis=-1)
    size, variance = (
        np.concatenate([getattr(level, f), getattr(arms, f)[..., 1:]], axis=-1) for f in ("size", "variance")
    )
    return Sample(size, np.clip(mean, 0, 1) if metric.kind is Kind.RATE else mean, variance)


def _best_other(arms: Sample, lower_is_better: bool | None) -> Array:
    order = np.argsort(arms.mean if lower_is_better else -arms.mean, axis=-1, kind="stable")
    return np.where(np.arange(order.shape[-1]) == order[..., :1], order[..., 1:2], order[..., :1])


def _no_noise(arms: Sample) -> Noise:
    return Noise(np.ones(arms.size.shape), np.full(arms.size.shape, np.inf))


def _compared(
    daily: Daily, running: Array, changes: list[SplitChange], controls: Array
) -> tuple[Sample, Sample, Noise]:
    chosen = np.empty((8, *controls.shape))
    for arm in np.unique(controls):
        variant, control = against(daily.metric, running, changes, arm)
        spread = _no_noise(variant)
        if daily.metric.kind is Kind.RATE and not daily.metric.per_user and controls.shape[1] > 2:
            each_day = sample_of(daily.metric, daily.sums * ~left_out(changes, controls.shape[1])[:, None])
            spread = noise.between_arms(each_day, column(each_day, arm), pooled_rate(variant, control))
        np.copyto(chosen, np.array([*variant, *control, *spread]), where=controls == arm)
    return Sample(*chosen[:3]), Sample(*chosen[3:6]), Noise(*chosen[6:])


def _unrandomised_noise(daily: Daily, variant: Sample, control: Sample, design: Design) -> Noise:
    """With no control running alongside, whatever moves from day to day is error."""
    variance, freedom = noise.day_to_day(daily.sums[TOTAL], daily.sizes)
    sampling = variant.squared_error
    if design is Design.LAUNCH:
        before, before_freedom = variance[..., :1], freedom[..., :1]
        welch = (variance + before) ** 2 / (variance**2 / freedom + before**2 / before_freedom)
        freedom = np.where(variance + before == 0, np.minimum(freedom, before_freedom), welch)
        variance, sampling = variance + before, sampling + control.squared_error
    return Noise(np.fmax(variance / sampling, 1), np.nan_to_num(freedom))
