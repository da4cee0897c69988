"""What a day looks like: how conversions follow traffic, and how the daily rate is distributed."""

from collections.abc import Iterator

import numpy as np

from liftwatch.analysis.changes import arm_series
from liftwatch.analysis.daily import TOTAL
from liftwatch.analysis.distributions import histogram
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Array, Kind
from liftwatch.model.findings import DayFit, Traffic
from liftwatch.model.report import Estimate
from liftwatch.stats import association, noise
from liftwatch.stats.approximate import as_student
from liftwatch.stats.arrays import quiet
from liftwatch.stats.fitting import fit_distributions, fits_well
from liftwatch.stats.posterior import Z_95

FEWEST_DAYS = 5


@quiet
def describe_days(study: Study) -> tuple[list[Traffic], list[DayFit], list[Estimate]]:
    traffic, fits, estimates = [], [], []
    for panel in study.panels[:1] if study.arms.design.randomised else study.panels:
        series = list(arm_series(study, panel))
        variant, name = series[0][0] if len(series) == 1 else None, panel.metric.name  # None: all arms together
        totals, sizes = panel.daily.sums[TOTAL, 0].sum(axis=1), panel.daily.sizes[0].sum(axis=1)
        totals, sizes, primary = totals[sizes > 0], sizes[sizes > 0], panel.role == "primary"
        if panel.metric.kind is Kind.RATE and len(sizes) >= FEWEST_DAYS:
            line, figures = _traffic(name, sizes, totals, study.settings.goal if primary else None)
            traffic.append(line)
            estimates += [Estimate(name, variant, statistic, *values) for statistic, values in figures.items()]
        for arm, values, users in _samples(study, panel, variant, totals / sizes):
            if users.sum() >= FEWEST_DAYS and values[-1] > values[0]:
                fit = _fit(
                    name, arm, panel.daily.tables is None, values, users, study.settings.above if primary else None
                )
                fits.append(fit)
                estimates += [
                    Estimate(name, arm, statistic, getattr(fit, statistic))
                    for statistic in ("prob_above", "share_above")
                ]
    return traffic, fits, estimates


def _samples(
    study: Study, panel: Panel, variant: str | None, daily: Array
) -> Iterator[tuple[str | None, Array, Array]]:
    if panel.daily.tables is None:
        yield variant, *np.unique(daily, return_counts=True)
    elif not panel.metric.per and (variant is not None or study.settings.above is not None):
        for (segment, arm), table in panel.daily.tables.items():
            if segment == 0:
                yield study.arms.names[arm], table.value, table.users


def _traffic(
    metric: str, visitors: Array, conversions: Array, goal: float | None
) -> tuple[Traffic, dict[str, tuple[float, ...]]]:
    fit, robust = (
        association.least_squares(visitors, conversions),
        association.median_median_line(visitors, conversions),
    )
    r, tau = association.pearson_r(visitors, conversions), association.kendall_tau_b(visitors, conversions)
    residuals = np.abs(conversions - robust.intercept - robust.slope * visitors)
    outliers = residuals.max() > 6 * np.median(residuals) + 1e-9 * conversions.max()
    apart = bool(outliers and abs(fit.line.slope - robust.slope) > 0.2 * max(abs(fit.line.slope), abs(robust.slope)))
    figures: dict[str, tuple[float, ...]] = {
        "pearson_r": (r,),
        "kendall_tau_b": (tau,),
        "ols_slope": (fit.line.slope, *fit.slope_interval),
        "ols_intercept": (fit.line.intercept,),
        "median_median_slope": (robust.slope,),
    }
    needed, from_line = None, goal is not None and fit.slope_interval[0] > 0 and goal > fit.line.intercept
    if goal is not None and conversions.any():
        visitors_needed, low, high = fit.x_for(goal) if from_line else _at_average_rate(visitors, conversions, goal)
        figures["visitors_for_goal"] = needed = (visitors_needed, max(low, 0), high)
    return Traffic(metric, visitors, conversions, r, tau, fit.line, robust, apart, needed, from_line), figures


def _at_average_rate(visitors: Array, conversions: Array, goal: float) -> tuple[float, float, float]:
    """For when traffic has varied too little to give a slope."""
    rate = conversions.sum() / visitors.sum()
    variance, freedom = (part[0, -1] for part in noise.day_to_day(conversions[None], visitors[None]))
    reach = float(as_student(np.asarray(Z_95), freedom) * np.sqrt(variance))
    return goal / rate, goal / (rate + reach), goal / (rate - reach) if rate > reach else np.inf


def _fit(metric: str, variant: str | None, of_days: bool, values: Array, users: Array, above: float | None) -> DayFit:
    fits, margin = fit_distributions(values, users), (values[-1] - values[0]) / 20
    bars = histogram(
        values, users, (values[0] - margin, values[-1] + margin), int(np.clip(users.sum() ** 0.5 * 1.5, 6, 36))
    )
    points = np.linspace(bars[1][0], bars[1][-1], 50)
    fit = DayFit(
        metric,
        variant,
        of_days,
        bars,
        {one.name: one.density(points) for one in fits},
        fits_well(fits[0], values, users),
    )
    if above is None:
        return fit
    return fit._replace(prob_above=float(fits[0].above(above)), share_above=users[values > above].sum() / users.sum())
