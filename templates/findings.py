"""What a report says beside the verdict: changes over time, traffic and distributions."""

from collections.abc import Mapping
from math import isfinite

from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import ONLY_ARM, Kind
from liftwatch.model.findings import Change, DayFit, Traffic
from liftwatch.model.report import Estimate, MetricReport, Report
from liftwatch.templates import numbers as say


def tails(metric: MetricReport, estimates: Mapping[tuple[str, str, str], Estimate]) -> str:
    pairs = [
        [estimates.get((metric.metric.name, arm.name, name)) for name in ("sd", "mean_abs_deviation")]
        for arm in metric.arms
    ]
    ratios = [sd.value / deviation.value for sd, deviation in pairs if sd and deviation and deviation.value]
    if not ratios:
        return ""
    heavy = ", so the tails are heavy" if max(ratios) > 1.5 else ""
    return (
        f"The standard deviation is {'up to ' * (len(ratios) > 1)}{say.number(max(ratios))} times the mean "
        f"absolute deviation, against 1.25 for a Gaussian{heavy}."
    )


def change_sentence(report: Report, change: Change, *, brief: bool = False) -> str:
    metric = report.metric(change.metric)
    arm = "" if change.variant == ONLY_ARM else f" in {change.variant}"
    subject = {"lift": f"The lift of {change.variant}", "split": f"The share of visitors{arm}"}.get(
        change.series, f"The level of {change.metric}{arm}"
    )
    if not change.clear:
        return f"{subject} shows no clear change: one is {say.chance(change.probability)} likely."
    before, after = (
        say.signed(value)
        if change.series == "lift"
        else say.percent(value)
        if change.series == "split"
        else say.level(value, metric)
        for value in (change.before, change.after)
    )
    words = report.calendar.words
    moved = (
        f"{subject} {'rose' if change.after > change.before else 'fell'} "
        f"from {before} to {after} around {words(change.period)}"
    )
    return f"{moved}." if brief else f"{moved}. {_how_sure(report, change)}"


def _how_sure(report: Report, change: Change) -> str:
    words = report.calendar.words
    span = (
        "" if change.low == change.high else f"; it probably came between {words(change.low)} and {words(change.high)}"
    )
    trend = " A steady trend fits as well as a step." if change.trend_fits else ""
    return f"A change is {say.chance(change.probability)} likely{span}.{trend}"


def notable_changes(report: Report) -> list[Change]:
    """Every arm's rate moves with the control's, and the checks already speak of the split."""
    first_arm = report.metrics[0].arms[0].name
    return [
        change
        for change in report.changes
        if change.clear
        and change.series != "split"
        and (change.series == "lift" or change.variant == first_arm or not report.design.randomised)
    ]


def goal_sentence(report: Report, traffic: Traffic) -> str:
    if traffic.for_goal is None or report.settings.goal is None:
        return ""
    needed, low, high = map(say.roughly, traffic.for_goal)
    basis = "the fitted line" if traffic.goal_from_line else "the average rate"
    return (
        f"{say.number(report.settings.goal)} {traffic.metric} need about {needed} visitors ({low} to "
        f"{high}), going by {basis}."
    )


def above_sentence(report: Report, fit: DayFit) -> str:
    if not isfinite(fit.prob_above) or report.settings.above is None:
        return ""
    limit, arm = (
        say.level(report.settings.above, report.metrics[0].metric),
        "" if fit.variant in (None, ONLY_ARM) else f" in {fit.variant}",
    )
    share = say.chance(fit.prob_above)
    share = f"about {share}" if share[0].isdigit() else share
    subject = (
        f"On {share} of {report.unit}s the level of {fit.metric}{arm} is"
        if fit.of_days
        else f"{share.capitalize()} of values of {fit.metric}{arm} are"
    )
    caution = "" if fit.fits_well else " Neither a Beta nor a Gaussian fits well, so go by the share observed."
    return f"{subject} above {limit}; the share observed is {say.percent(fit.share_above, 2)}.{caution}"


def worth_noting(report: Report) -> list[str]:
    changes = notable_changes(report)
    found = [change_sentence(report, change) for change in changes[:3]]
    if changes and report.decision.action is None:  # the headline has the first
        found[0] = _how_sure(report, changes[0])
    asked = [goal_sentence(report, traffic) for traffic in report.traffic]
    asked += [above_sentence(report, fit) for fit in report.day_fits]
    primary = report.metrics[0].metric.name
    if any(asked) and (shifts := [one.period for one in changes if one.metric == primary and one.series != "lift"]):
        asked.append(
            f"That mixes the {report.unit}s before and after the change. "
            f"For the present level, set `start` to {report.calendar.text(max(shifts))}."
        )
    return [sentence for sentence in found + asked if sentence]


def series_headline(report: Report) -> str:
    primary = report.metrics[0]
    if changes := notable_changes(report):
        return change_sentence(report, changes[0], brief=True)
    each = f" a {report.unit}" if primary.metric.kind is Kind.COUNT and report.calendar is not Calendar.NONE else ""
    steady = ", with no clear change" if report.changes else ""
    return f"The average for {primary.metric.name} is {say.arm_level(primary.arms[0], primary)}{each}{steady}."
