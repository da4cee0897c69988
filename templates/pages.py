"""The site's files."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial

from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.news import Digest, Programme, Summary, wins_first
from liftwatch.model.report import DECISIONS, Action, MetricReport, Problem, Report
from liftwatch.model.tables import FORMULA, INERT
from liftwatch.templates import digest as wording
from liftwatch.templates import links, numbers
from liftwatch.templates.environment import LABELS, render

FEW = 20  # finished totals have no date to go by, so they stay above the archive while they are few
MOST_DAYS_SHOWN = 60


def experiment_files(reports: Iterable[Report]) -> dict[str, str]:
    files = {}
    for report in reports:
        files[links.page_path(report.name)] = experiment_page(report)
        files[links.counts_path(report.name)] = _counts(report)
    return files


def experiment_page(report: Report) -> str:
    primary = report.metrics[0]
    return render(
        "experiment.html",
        path=links.page_path(report.name),
        report=report,
        primary=primary,
        estimates={(one.metric, one.variant, one.statistic): one for one in report.estimates},
        days=_last_days(report, primary),
    )


def on_its_own(page: str) -> str:
    """An experiment's page without its links to the rest of the site."""
    return re.sub(r'<a class="site"[^>]*>[^<]*</a>', "", page)


def index_page(
    day: date, summaries: Sequence[Summary], problems: Sequence[Problem], programme: Programme, days: list[str]
) -> str:
    undated = sum(not one.last_date for one in summaries)
    groups: dict[str, list[Summary]] = {"decide": [], "broken": [], "running": [], "archive": []}
    for one in summaries:
        current = not one.is_long_over(day) and bool(one.status != "ended" or one.last_date or undated <= FEW)
        group = (
            "decide"
            if one.action in DECISIONS
            else "broken"
            if one.action == Action.FIX_DATA or one.status == "stale"
            else "running"
        )
        groups[group if current else "archive"].append(one)
    groups["decide"] = wins_first(groups["decide"])
    archive = [_archive_row(one) for one in sorted(groups.pop("archive"), key=lambda one: one.last_date, reverse=True)]
    stale = [one for one in summaries if one.status == "stale"]
    return render(
        "index.html",
        path=links.INDEX,
        day=Calendar.DATE.words(period_of(day)),
        problems=problems,
        stale=stale,
        programme=programme,
        days=days,
        archive=archive,
        **groups,
    )


def _archive_row(one: Summary) -> tuple[object, ...]:
    lift = numbers.NONE if one.lift is None else numbers.signed(one.lift)
    about = " ".join(filter(None, (one.owner, one.metric, one.winner)))
    return one.name, links.page_path(one.name), LABELS[one.action], round(one.lift or 0, 5), lift, one.last_date, about


def day_page(digest: Digest) -> str:
    day = Calendar.DATE.words(period_of(digest.day))
    return render(
        "day.html",
        path=links.day_path(digest.day),
        day=day,
        subject=wording.subject(digest),
        sections=wording.sections(digest, 1000),
    )


def is_day(path: str) -> bool:
    return bool(re.fullmatch(rf"{links.DAYS}/\d{{4}}-\d\d-\d\d\.html", path))


def _last_days(report: Report, metric: MetricReport) -> list[tuple[str, list[str]]]:
    rows = zip(
        *(
            values[-MOST_DAYS_SHOWN:].tolist()
            for values in (report.periods, metric.daily_totals[:, :8], metric.daily_sizes[:, :8])
        ),
        strict=True,
    )
    return [
        (
            "Total" if report.calendar is Calendar.NONE else report.calendar.words(period),
            [
                f"{f'{total:,.0f}' if total % 1 == 0 else numbers.number(total, 5)} / {size:,.0f}"
                for total, size in zip(totals, sizes, strict=True)
            ],
        )
        for period, totals, sizes in rows
    ]


def _counts(report: Report) -> str:
    file, inert = io.StringIO(), partial(FORMULA.sub, INERT)
    periods = [
        "" if report.calendar is Calendar.NONE else report.calendar.text(period) for period in report.periods.tolist()
    ]
    for metric in report.metrics:
        name, arms = inert(metric.metric.name), [inert(arm.name) for arm in metric.arms]
        csv.writer(file).writerows(
            (period, name, arm, f"{size:.15g}", f"{total:.15g}")
            for period, sizes, totals in zip(
                periods, metric.daily_sizes.tolist(), metric.daily_totals.tolist(), strict=True
            )
            for arm, size, total in zip(arms, sizes, totals, strict=True)
            if size or total
        )
    return f"\ufeff{links.COUNTS_HEADER}\r\n{file.getvalue()}"  # the mark tells Excel that it is UTF-8
