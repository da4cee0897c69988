"""The charts on an experiment's page."""

from collections.abc import Callable
from functools import partial
from math import isfinite

import numpy as np

from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind, Metric
from liftwatch.model.findings import Change, DayFit, Traffic
from liftwatch.model.report import Comparison, MetricReport, Report
from liftwatch.stats.arrays import normal_density, quiet
from liftwatch.stats.posterior import Beta
from liftwatch.templates import numbers as say
from liftwatch.templates.geometry import Axis, Chart

MOST_ARMS = 6  # that one chart can tell apart by colour and dash
STEPS = np.linspace(-4, 4, 41)


def _lift_words(value: float) -> str:
    return ("+" if value > 0 else "") + say.percent(value, 4)


def _level_words(metric: Metric) -> Callable[[float], str]:
    return partial(say.percent, digits=6) if metric.kind is Kind.RATE else _short


def _short(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= 10 * size:
            return say.number(value / size, 5) + suffix
    return say.number(value, 5)


def _over_time(
    title: str, description: str, calendar: Calendar, periods: Array, y: Axis, words: Callable[[float], str]
) -> Chart:
    x = Axis(float(periods[0]), float(max(periods[-1], periods[0] + 1)))
    shown = np.unique(np.linspace(x.low, x.high, 4).round()).astype(int).tolist()
    short = calendar is Calendar.DATE and x.high - x.low < 330
    labels = [calendar.words(period)[: -5 if short else None] for period in shown]
    labels = [label.partition(" ")[2] for label in labels] if calendar is Calendar.DATE and not short else labels
    return Chart(
        title,
        description,
        x,
        y,
        [(round(float(x.place(period)), 1), label) for period, label in zip(shown, labels, strict=True)],
        y.ticks(words),
    )


def leading(metric: MetricReport, most: int) -> list[Comparison]:
    return sorted(metric.comparisons, key=lambda one: -one.prob_best if isfinite(one.prob_best) else 0)[:most]


def changes_to_draw(report: Report) -> list[Change]:
    """A series shows its likeliest change even when that isn't clear."""
    return [change for change in report.changes if change.clear or report.decision.action is None][:MOST_ARMS]


def lifts_by_day(report: Report, metric: MetricReport) -> list[Chart]:
    return [chart for one in leading(metric, MOST_ARMS) if (chart := _lift_by_day(report, one))]


def _lift_by_day(report: Report, comparison: Comparison) -> Chart | None:
    if comparison.lifts is None or np.isfinite(comparison.lifts[0]).sum() < 2:
        return None
    known = np.isfinite(comparison.lifts[0])
    periods, (lift, low, high) = report.periods[known], comparison.lifts[:, known]
    later = np.s_[len(lift) // 3 :]  # the first days' range would flatten the rest
    y = Axis.over(
        0.0,
        -1e-9,
        lift[len(lift) // 6 :],
        low[later].clip(-3, None),
        high[later].clip(None, max(3, lift[-1] * 2)),
        margin=0.12,
    )
    summary = f"The lift of {comparison.variant} went from {say.signed(lift[0])} to {say.signed(lift[-1])}."
    chart = _over_time(comparison.variant, summary, report.calendar, periods, y, _lift_words)
    chart.area(
        periods, np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high), "s1", "Likely range"
    )
    chart.level(0, "zero")
    chart.line(periods, lift, "s1 solid", "Lift so far")
    if comparison.decided_on is not None:
        chart.marker(comparison.decided_on, "Verdict")
    return chart


@quiet
def posteriors(metric: MetricReport, baseline: float | None) -> Chart | None:
    arms = [arm for arm in metric.arms if arm.size > 0 and arm.variance >= 0 and isfinite(arm.comparable_mean)]
    arms = arms[:1] + sorted(arms[1:], key=lambda arm: -np.nan_to_num(arm.prob_best))[: MOST_ARMS - 1]
    curves = []
    for arm in arms:
        if metric.metric.kind is Kind.RATE:
            beta = Beta(
                np.array(1 + arm.size * arm.comparable_mean), np.array(1 + arm.size * (1 - arm.comparable_mean))
            )
            x = (beta.mean + STEPS * np.sqrt(beta.mean * (1 - beta.mean) / (arm.size + 3))).clip(0, 1)
            curves.append((arm.name, x, np.exp(beta.log_density(x))))
        elif error := (arm.variance / arm.size) ** 0.5:
            curves.append((arm.name, arm.comparable_mean + STEPS * error, normal_density(STEPS) / error))
    if not curves:
        return None
    marked = baseline if baseline is not None and metric.role == "primary" else np.nan
    axis, tallest = (
        Axis.over(marked, *(x for _, x, _ in curves), margin=0.02),
        Axis.over(0.0, *(y for *_, y in curves), margin=0.1),
    )
    description = "; ".join(f"{arm.name} is near {say.arm_level(arm, metric)}" for arm in arms)
    chart = Chart(
        f"Posterior of {metric.metric.name}", description, axis, tallest, axis.ticks(_level_words(metric.metric))
    )
    for index, (name, x, y) in enumerate(curves):
        chart.under(x, y, f"s{index}", name)
    chart.marker(marked, "Baseline")
    return chart


def bootstrap(metric: MetricReport, comparison: Comparison) -> Chart | None:
    if comparison.resampled is None:
        return None
    counts, edges = comparison.resampled
    x, within = Axis(edges[0], edges[-1]), say.between(comparison.bootstrap_low, comparison.bootstrap_high, comparison)
    chart = Chart(
        f"Bootstrap of the lift in {metric.metric.name}: {comparison.variant}",
        f"95% of resamples lie from {within}.",
        x,
        Axis.over(0.0, counts, margin=0.1),
        x.ticks(_lift_words),
    )
    chart.bars(counts, edges, "s1 strong")
    chart.marker(0, "No change")
    return chart


@quiet
def each_day(report: Report, metric: MetricReport) -> Chart | None:
    if len(report.periods) < 2:
        return None
    values = (metric.daily_totals / np.where(metric.daily_sizes > 0, metric.daily_sizes, np.nan))[:, :MOST_ARMS]
    average = metric.daily_totals.sum() / metric.daily_sizes.sum()
    title = f"{metric.metric.name}, each {report.unit}"
    chart = _over_time(
        title,
        f"The average is {say.level(average, metric.metric)}.",
        report.calendar,
        report.periods,
        Axis.over(values, margin=0.1),
        _level_words(metric.metric),
    )
    for index, (arm, series) in enumerate(zip(metric.arms, values.T, strict=False)):
        alone = len(metric.arms) == 1
        chart.line(
            report.periods,
            series,
            "s1 solid" if alone else f"s{index}",
            f"Each {report.unit}" if alone else arm.name,
        )
    if isfinite(average):
        chart.level(average, "zero", "Average")
    return chart


def switchpoint(report: Report, change: Change, description: str) -> Chart:
    metric = report.metric(change.metric)
    words = (
        _lift_words if change.series == "lift" else say.percent if change.series == "split" else _level_words(metric)
    )
    periods, spread = change.periods, Axis.over(change.values, margin=0.08)
    y = Axis(spread.low - (spread.high - spread.low) / 4, spread.high)  # room below for the posterior of the date
    chart = _over_time(description, description, report.calendar, periods, y, words)
    chart.y_ticks = [tick for tick in chart.y_ticks if tick[0] >= 19]
    heights = y.low + change.when / change.when.max() * (spread.low - y.low) * 0.9
    chart.bars(heights[1:], periods, "s2 strong", "When it changed")
    chart.dots(periods, change.values, "s0", f"Each {report.unit}")
    chart.line(periods[3:-3], np.convolve(change.values, np.ones(7) / 7, "valid"), "s1 solid", "Rolling average")
    steps = np.array([periods[0], change.period - 0.5, change.period - 0.5, periods[-1]])
    chart.line(steps, np.repeat([change.before, change.after], 2), "s2 solid", "Before and after")
    return chart


def scatter(traffic: Traffic) -> Chart:
    x, y = Axis.over(traffic.visitors, margin=0.06), Axis.over(traffic.conversions, margin=0.1)
    title = f"{traffic.metric} against visitors"
    chart = Chart(
        title, f"The correlation is {say.number(traffic.pearson_r, 2)}.", x, y, x.ticks(_short, most=4), y.ticks(_short)
    )
    chart.dots(traffic.visitors, traffic.conversions, "s0")
    for (slope, intercept), style, label in (
        (traffic.least_squares, "s1 solid", "Least squares"),
        (traffic.median_median, "s2", "Median-median"),
    ):
        if isfinite(slope):
            chart.line(np.array(x), intercept + slope * np.array(x), style, label)
    return chart


def day_fit(report: Report, fit: DayFit) -> Chart:
    metric = report.metric(fit.metric)
    heights, edges = fit.histogram
    x, best = Axis(edges[0], edges[-1]), next(iter(fit.curves))
    title = f"How {fit.metric} varies" + (f" from {report.unit} to {report.unit}" if fit.of_days else "")
    chart = Chart(
        title, f"The {best} fits better.", x, Axis.over(0.0, heights, margin=0.25), x.ticks(_level_words(metric))
    )
    chart.bars(heights, edges, "s0")
    for index, (name, density) in enumerate(fit.curves.items(), start=1):
        chart.line(np.linspace(*x, len(density)), density, f"s{index}", name + (" (used)" if name == best else ""))
    if report.settings.above is not None and isfinite(fit.prob_above):
        chart.marker(report.settings.above, f"Above {say.level(report.settings.above, metric)}")
    return chart


def distributions(metric: MetricReport) -> list[Chart]:
    shown, name = metric.distributions[:MOST_ARMS], metric.metric.name
    if not shown:
        return []
    x, shares = Axis.over(shown[0].histogram[1]), Axis(0, 1)
    ecdf = Chart(
        f"Share of users at or below each value of {name}",
        "The empirical distribution function of each arm.",
        x,
        shares,
        x.ticks(_short),
        shares.ticks(say.percent),
    )
    tallest = Axis.over(0.0, *(one.histogram[0] for one in shown), margin=0.1)
    density = Chart(f"Density of {name}", "A histogram of each arm, without the top 1%.", x, tallest, x.ticks(_short))
    for index, (variant, quantiles, (heights, edges)) in enumerate(shown):
        ecdf.line(quantiles, np.linspace(0, 1, len(quantiles)), f"s{index}", variant)
        density.under(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), f"s{index}", variant)
    return [ecdf, density]
