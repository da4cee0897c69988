"""What a report says about its verdict, in plain sentences."""

from collections.abc import Iterator
from math import isfinite

from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import ONLY_ARM, Kind
from liftwatch.model.report import Action, Comparison, Design, MetricReport, Report, Verdict
from liftwatch.templates import numbers as say
from liftwatch.templates.findings import series_headline

FAULTS = {
    "sample_ratio": "visitors are not split as planned",
    "empty_arm": "an arm has no data",
    "running_totals": "the totals are impossible",
    "cumulative": "the daily counts look like running totals",
}
DAYS_IN_A_MONTH = 30


def headline(report: Report) -> str:
    decision, primary, lead = report.decision, report.metrics[0], report.decision.lead
    if decision.action is Action.FIX_DATA:
        return f"Fix the data: {FAULTS[next(check.check for check in report.checks if check.outcome == 'fail')]}."
    if decision.action is None:
        return series_headline(report)
    if lead is None:
        return "Keep running: there is nothing to compare yet."
    who = _who(report, lead)
    if decision.action is Action.SHIP:
        opening = "Keep the launch" if report.design is Design.LAUNCH else "Ship it" if who == "it" else f"Ship {who}"
        return f"{opening}: it {_effect(lead, primary)}."
    if decision.action is Action.STOP:
        if len(primary.comparisons) > 1:
            return "Stop: every variant is worse" + (", or harms a guardrail." if decision.harms else ".")
        return (
            f"Stop: {who} "
            + (
                _effect(lead, primary)
                if lead.verdict is Verdict.WORSE
                else f"harms {decision.harms[0][1]}, a guardrail"
            )
            + "."
        )
    if decision.action is Action.WAIT:
        return f"Keep running: about {say.counted(max(decision.days_left, 1), f'more {report.calendar.unit}')}."
    if nobody_converted(primary):
        return "No difference: nobody has converted."
    if lead.z > lead.boundary:
        return f"No verdict: {who} was ahead, but had less than a full week of data."
    best = primary.best_case(lead)
    if not isfinite(best) or best >= (1 if primary.lower_is_better else 10):
        return "No clear difference: there is too little data to rule anything out."
    if best <= 0:
        return "No clear difference, and no gain."
    return (
        f"No clear difference: a {'fall' if primary.lower_is_better else 'lift'} of more than "
        f"{say.percent(best, 2)} is ruled out."
    )


def nobody_converted(metric: MetricReport) -> bool:
    return metric.metric.kind is Kind.RATE and not any(arm.conversions for arm in metric.arms)


def other_side(report: Report, comparison: Comparison) -> str:
    return "the days before" if report.design is Design.LAUNCH else comparison.control or "the baseline"


def figures(report: Report) -> str:
    """The lead comparison in one line, for lists."""
    lead, metric = report.decision.lead, report.metrics[0].metric
    if lead is None:
        return next((check.detail.partition(". ")[0] for check in report.checks if check.outcome == "fail"), "")
    if not isfinite(lead.prob_better) or nobody_converted(report.metrics[0]):
        return ""
    name = "" if lead.variant == ONLY_ARM else f"{lead.variant}: "
    return (
        f"{name}{say.lift(lead, metric)} {metric.name} ({say.between(lead.lift_low, lead.lift_high, lead)}), "
        f"{say.chance(lead.prob_better)} likely better"
    )


def progress(report: Report) -> str:
    """How far the plan has got or, for dated rows, why it doesn't apply."""
    if report.decision.action is None or report.calendar is Calendar.NONE:
        return ""
    if report.state.one_look:
        return "over before it was loaded, so one final test"
    reached, planned = f"{report.calendar.unit} {max(report.elapsed, 0)}", report.planned_days
    if report.state.ended:
        return f"ended on {reached} of {planned}" if report.elapsed < planned else ""
    return f"{reached} of {planned}" if report.elapsed <= planned else f"{reached}, past a plan of {planned}"


def explanations(report: Report) -> Iterator[str]:
    """What a reader must know to take the headline rightly."""
    decision, primary, lead, words = report.decision, report.metrics[0], report.decision.lead, report.calendar.words
    yield from (check.detail for check in report.checks if check.outcome == "fail")
    yield from (one.withdrawn for one in primary.comparisons[:8] if one.withdrawn)
    if lead is None:
        return
    if nobody_converted(primary):
        yield "Nobody has converted in any arm, so there is nothing to tell them apart."
    elif isfinite(lead.prob_better):
        yield (
            f"{_capital(_who(report, lead), lead)} is {say.chance(lead.prob_better)} likely to be better than "
            f"{other_side(report, lead)}.{_why_not_yet(report, lead)}"
        )
    if lead.decided_on is not None and not report.state.one_look:
        weakened = " The evidence has weakened since: the range includes no change again." if lead.weakened else ""
        yield f"The verdict has stood since {words(lead.decided_on)}.{weakened}"
    if decision.runner_up and report.design is not Design.RANKING:
        yield (
            f"It {'also beats' if decision.beats_runner_up else 'is not clearly ahead of'} the "
            f"runner-up, {decision.runner_up}."
        )
    if len(primary.comparisons) > 1:
        yield from (f"{variant} harms {metric}, a guardrail." for variant, metric in decision.harms[:5])
    if isfinite(lead.shrunk_lift) and decision.action is Action.SHIP:
        yield (
            f"Measured {say.lift(lead, primary.metric)}; expect about {say.signed(lead.shrunk_lift)} after launch, "
            "going by past experiments."
        )
    if not report.design.randomised:
        yield "This is not randomised: anything else that changed at the same time shows up as the effect."
    if report.state.one_look and report.calendar is not Calendar.NONE:
        yield (
            "It had ended before it was loaded, so it gets one final test. "
            "That assumes the stop date was not picked by looking at the results."
        )
    elif (
        report.state.ended
        and report.elapsed < report.planned_days
        and report.calendar is not Calendar.NONE
        and decision.action is Action.NO_DIFFERENCE
    ):
        yield f"It ended on {report.calendar.unit} {report.elapsed} of a planned {report.planned_days}."
    for period, left_out in report.split_changes[:2]:
        skipped = (
            f" {say.counted(left_out, 'day')} from then {'is' if left_out == 1 else 'are'} left out, "
            "while late conversions arrive at the old split."
            if left_out
            else ""
        )
        yield f"The split changed on {words(period)}, so arms are compared within each period.{skipped}"


def _why_not_yet(report: Report, lead: Comparison) -> str:
    if lead.verdict in (Verdict.BETTER, Verdict.WORSE) or 0.055 < lead.prob_better < 0.945:
        return ""
    if lead.z > lead.boundary:
        return " That is not a verdict, because a win waits for a full week of data."
    if report.state.one_look:
        return (
            " That says which way the data leans, but a verdict needs more: with no real effect, "
            "about one test in ten leans 95% one way or the other."
        )
    return " That is not a verdict, because with no real effect nearly half of all tests look 95% sure on some day."


def impact(report: Report, comparison: Comparison) -> str:
    """The difference in things people count, and what choosing the variant risks."""
    primary, gap = report.metrics[0], comparison.mean - comparison.control_mean
    if not isfinite(gap) or not isfinite(comparison.expected_loss) or nobody_converted(primary):
        return ""
    daily, unit = primary.daily_sizes.sum(axis=1), primary.metric.per or "visitors"
    if report.calendar is Calendar.DATE:
        size, span = (
            daily.sum() / (report.periods[-1] - report.periods[0] + report.step) * DAYS_IN_A_MONTH,
            "a month",
        )
    else:
        size, span = (
            (1, f"a {report.calendar.unit}")
            if primary.metric.kind is Kind.COUNT
            else (10_000, f"for every 10,000 {unit}")
        )
    rate = primary.metric.kind is not Kind.VALUE
    direction = "more" if gap >= 0 else "fewer" if rate else "less"
    loss = comparison.expected_loss * size
    pace = " at this traffic" if report.calendar is Calendar.DATE else ""
    harm = "adding" if primary.lower_is_better else "losing"
    risk = "under 1" if loss < 1 else f"about {say.roughly(loss)}"
    return (
        f"About {say.roughly(abs(gap) * size)} {direction} {primary.metric.name} {span}{pace}. "
        f"Allowing for the chance that it is worse, choosing it risks {harm} {risk} {span}."
    )


def agreement(report: Report, comparison: Comparison) -> str:
    alpha, subject = report.settings.alpha, f"{report.metrics[0].metric.name}, {comparison.variant}"
    votes = [p < alpha for p in (comparison.p_exact, comparison.p_approx, comparison.p_simulated) if isfinite(p)]
    if not votes:
        return f"For {subject}, there is too little data for a test."
    if len(set(votes)) > 1:
        return f"For {subject}, the tests fall on both sides of {alpha:g}, so the evidence is borderline."
    return (
        f"For {subject}, the tests agree: as a single look, the difference is "
        f"{'beyond' if votes[0] else 'within'} chance at {alpha:g}."
    )


def _who(report: Report, comparison: Comparison) -> str:
    return (
        "the launch"
        if report.design is Design.LAUNCH
        else "it"
        if comparison.variant == ONLY_ARM
        else comparison.variant
    )


def _capital(who: str, comparison: Comparison) -> str:
    """An arm's name stays as it was given."""
    return who if who == comparison.variant else who.capitalize()


def _effect(comparison: Comparison, metric: MetricReport) -> str:
    verb = "raises" if comparison.mean > comparison.control_mean else "lowers"
    return f"{verb} {metric.metric.name} by about {say.lift_size(comparison, metric.metric)}"
