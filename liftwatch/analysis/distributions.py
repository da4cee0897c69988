"""The distribution of a value among each arm's users."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from liftwatch.analysis.daily import FrequencyTable
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Array, Metric
from liftwatch.model.findings import Distribution
from liftwatch.model.report import Estimate
from liftwatch.stats.arrays import quiet
from liftwatch.stats.resampling import percentile_interval, quantile, resample_means, resample_quantile

QUANTILES = {"median": 0.5, "p90": 0.9}


class Resampled(NamedTuple):
    table: FrequencyTable
    rng: Generator
    comparable: Array  # draws of the figure that the arms are compared on
    moments: dict[str, tuple[float, Array]]  # each statistic with its draws


@quiet
def resample_table(
    table: FrequencyTable, metric: Metric, cuped_slope: float, comparable: float, rng: Generator
) -> Resampled:
    values, partners, users = table
    size = users.sum()
    mean, partner = values @ users / size, partners @ users / size
    if metric.per:
        ratio = mean / partner
        total, per = resample_means(
            np.stack([values, partners]), users, values - np.nan_to_num(ratio, posinf=0) * partners, rng
        )
        return Resampled(table, rng, total / per, {"mean": (ratio, total / per)})
    centred = values - mean
    shift, square, partner_shift = resample_means(
        np.stack([centred, centred**2, partners - partner]), users, values, rng
    )
    variance, variances = centred**2 @ users / (size - 1), np.maximum(square - shift**2, 0) * size / (size - 1)
    moments = {"mean": (mean, mean + shift), "variance": (variance, variances), "sd": (variance**0.5, variances**0.5)}
    return Resampled(table, rng, comparable + shift - cuped_slope * partner_shift, moments)


def describe(study: Study, panel: Panel, arms: dict[int, Resampled]) -> tuple[list[Estimate], list[Distribution]]:
    metric, names = panel.metric, study.arms.names
    statistics = {arm: dict(resampled.moments) for arm, resampled in arms.items()}
    estimates, distributions = [], []
    for arm, ((values, _, users), rng, _, moments) in arms.items():
        if not metric.per:
            for name, share in QUANTILES.items():
                statistics[arm][name] = quantile(values, users, share), resample_quantile(values, users, share, rng)
            deviation = np.abs(values - moments["mean"][0]) @ users / users.sum()
            estimates.append(Estimate(metric.name, names[arm], "mean_abs_deviation", deviation))
            ranks = np.searchsorted(users.cumsum(), np.linspace(0, users.sum(), 201))
            distributions.append(Distribution(names[arm], values[ranks], histogram(values, users, _span(arms))))
        estimates += [
            Estimate(metric.name, names[arm], name, value, *_interval(draws))
            for name, (value, draws) in statistics[arm].items()
        ]
    for arm, control in zip(panel.variants, panel.controls[0, -1], strict=True):
        if arm in arms and control in arms and not panel.changes:
            for name, (value, draws) in statistics[arm].items():
                other, other_draws = statistics[control][name]
                estimates.append(
                    Estimate(
                        metric.name, names[arm], f"{name}_difference", value - other, *_interval(draws - other_draws)
                    )
                )
    return estimates, distributions


@quiet
def histogram(values: Array, users: Array, span: tuple[float, float], bins: int = 30) -> tuple[Array, Array]:
    counts, edges = np.histogram(values, bins, span, weights=users)
    return counts / users.sum() / np.diff(edges), edges


def _interval(draws: Array) -> tuple[float, float]:
    """Unlike a lift's, a quantile's draws may rightly all be one value."""
    low, high = percentile_interval(draws)
    return (float(draws[0]), float(draws[0])) if np.isnan(low) else (low, high)


def _span(arms: dict[int, Resampled]) -> tuple[float, float]:
    """One scale for all arms, without the extremes that would flatten it."""
    low, high = np.array([[quantile(t.value, t.users, share) for share in (0.002, 0.99)] for t, *_ in arms.values()]).T
    return low.min(), high.max() if high.max() > low.min() else max(t.value[-1] for t, *_ in arms.values())
