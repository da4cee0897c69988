"""Numbers in words, rounded to what the data supports."""

import json
from math import floor, isfinite, log10

from liftwatch.errors import counted as counted
from liftwatch.model.facts import Kind, Metric
from liftwatch.model.report import Arm, Comparison, MetricReport

NONE = "–"


def _decimals(error: float, most: int = 6) -> int:
    """Enough to show the first digit of the error."""
    return min(max(-floor(log10(error)), 0), most) if isfinite(error) and error > 0 else 0


def number(value: float, digits: int = 3) -> str:
    if not isfinite(value):
        return NONE
    text = f"{value:,.{_decimals(abs(value) / 10 ** (digits - 1), 12)}f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace("-", "−")


def roughly(value: float) -> str:
    return number(float(f"{value:.2g}"), 2)


def percent(share: float, digits: int = 3) -> str:
    return f"{number(100 * share, digits)}%" if isfinite(share) else NONE


def level(value: float, metric: Metric, error: float = 0.0) -> str:
    """A rate or a mean."""
    scale, unit = (100, "%") if metric.kind is Kind.RATE else (1, "")
    if not isfinite(value) or not error > 0:
        return number(scale * value) + unit * isfinite(value)
    return f"{scale * value:,.{max(_decimals(scale * error), int(scale * abs(value) < 100))}f}{unit}".replace("-", "−")


def arm_level(arm: Arm, report: MetricReport) -> str:
    """All arms of a metric get the same decimals."""
    error = min(
        ((one.variance / one.size) ** 0.5 for one in report.arms if one.size > 0 and one.variance > 0), default=0
    )
    return level(arm.comparable_mean if isfinite(arm.comparable_mean) else arm.mean, report.metric, error)


def arm_counts(arm: Arm, metric: Metric) -> str:
    if metric.kind is Kind.RATE:
        return f"{arm.conversions:,.0f} of {arm.visitors:,.0f}"
    return counted(arm.visitors, "period" if metric.kind is Kind.COUNT else "visitor")


def loss(value: float, metric: Metric) -> str:
    if metric.kind is Kind.RATE and isfinite(value):
        return f"{number(100 * value, 2) if value >= 1e-8 else 'under 0.000001'} points"
    return "under 0.000001" if value < 1e-6 else number(value, 2)


def as_typed(setting: object) -> str:
    return json.dumps(setting, ensure_ascii=False)


def signed(change: float, error: float = 0.01) -> str:
    """A relative change."""
    if not isfinite(change):
        return NONE
    text = f"{100 * change:+,.{_decimals(min(100 * error, max(100 * abs(change), 10 * error)), 3)}f}%"
    return text.replace("-", "−") if text.strip("+-0.%") else "0%"


def _error(comparison: Comparison) -> float:
    width = comparison.credible_high - comparison.credible_low
    return width / 8 if isfinite(width) else 0.01


def lift(comparison: Comparison, metric: Metric) -> str:
    """With nothing in the control there is no ratio, so the difference stands in."""
    if isfinite(comparison.lift):
        return signed(comparison.lift, _error(comparison))
    gap = comparison.mean - comparison.control_mean
    if not isfinite(gap) or not gap:
        return NONE
    return ("+" if gap > 0 else "") + (f"{number(100 * gap, 2)} points" if metric.kind is Kind.RATE else number(gap))


def lift_size(comparison: Comparison, metric: Metric) -> str:
    return lift(comparison, metric).lstrip("+−")


def between(low: float, high: float, comparison: Comparison | None = None) -> str:
    error = _error(comparison) if comparison else 0.01
    if isfinite(low) and isfinite(high):
        return f"{signed(low, error)} to {signed(high, error)}"
    return f"{signed(low, error)} or more" if isfinite(low) and low > -1 else "too wide to tell"


def chance(probability: float) -> str:
    """Never 0% or 100%: no data gives certainty."""
    if not isfinite(probability):
        return NONE
    if not 0.001 <= probability <= 0.999:
        return "over 99.9%" if probability > 0.5 else "under 0.1%"
    return f"{probability:.0%}" if 0.015 <= probability <= 0.985 else f"{probability:.1%}"


def p_value(p: float) -> str:
    if not isfinite(p):
        return NONE
    return "under 0.0001" if p < 0.0001 else f"{p:.2g}" if p < 0.04 or p > 0.06 else f"{p:.3g}"
