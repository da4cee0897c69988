"""An experiment in one line."""

from math import isfinite, nan

from liftwatch.model.calendar import Calendar
from liftwatch.model.news import Summary
from liftwatch.model.report import Report
from liftwatch.templates import findings, sentences


def summarise(report: Report) -> Summary:
    lead, primary, last = report.decision.lead, report.metrics[0], int(report.periods[-1])
    lift, low, high = (
        value if isfinite(value) else None
        for value in ((lead.lift, lead.lift_low, lead.lift_high) if lead else (nan,) * 3)
    )
    return Summary(
        name=report.name,
        status=report.status,
        action=report.decision.action,
        winner=report.winner,
        headline=sentences.headline(report),
        figures=sentences.figures(report),
        owner=report.settings.owner,
        metric=primary.metric.name,
        lift=lift,
        lift_low=low,
        lift_high=high,
        lower_is_better=primary.lower_is_better,
        progress=sentences.progress(report),
        last_date=report.calendar.text(last) if report.calendar is Calendar.DATE else "",
        last_words="" if report.calendar is Calendar.NONE else report.calendar.words(last),
        warnings=sum(check.outcome == "warn" for check in report.checks),
        changes=[
            (
                f"{change.series} {change.metric} {change.variant}",
                change.low,
                change.high,
                findings.change_sentence(report, change),
            )
            for change in findings.notable_changes(report)
            if not report.state.ended
        ],
    )
