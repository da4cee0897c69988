"""An experiment laid out for the methods: its checks done, and its comparisons as arrays."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from liftwatch.analysis import checks
from liftwatch.analysis.arms import Arms, find_arms
from liftwatch.analysis.daily import VISITORS, Daily, daily_sums, kept_periods
from liftwatch.analysis.panel import Panel, Plan, build_panel
from liftwatch.analysis.periods import DEFAULT_LAG, with_lag
from liftwatch.analysis.split_check import check_split
from liftwatch.errors import Mistake, quoted, setting
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Array, Facts, Kind, MetricFacts
from liftwatch.model.report import Check, Role
from liftwatch.settings import ExperimentSettings, Settings
from liftwatch.settings.values import folded
from liftwatch.stats.split import split_changes

DEFAULT_PLANNED_DAYS = 28


class NoDataYet(Mistake):
    """Every stored day is outside the experiment's dates."""


@dataclass(frozen=True)
class Study:
    facts: Facts
    settings: ExperimentSettings
    arms: Arms
    periods: Array
    plan: Plan
    panels: list[Panel]  # the primary metric first
    overlaps: dict[str, Daily]
    checks: list[Check]
    failed: Array  # by day


def prepare(facts: Facts, project: Settings) -> Study:
    settings = project.experiment(facts.name)
    _require_matching_dates(facts.calendar, settings)
    dates = ExperimentSettings() if facts.calendar is Calendar.NONE else settings
    # A metric with a window is cut by the day of exposure, not by the later day on which its users count.
    kept = [(counts, kept_periods(counts.period - metric.window, dates)) for metric, counts, _ in facts.metrics]
    stored = np.unique(np.concatenate([counts.period for counts, _ in kept]))
    periods = np.unique(np.concatenate([counts.period[keep] for counts, keep in kept]))
    if not len(periods):
        raise NoDataYet("no data yet between its `start` and `end`")
    arms = find_arms(dict.fromkeys(label for counts, keep in kept for label in counts.variant[keep].tolist()), settings)
    _require_fair_comparison(facts, settings, arms, periods)

    def laid_out(metric: MetricFacts) -> Daily:
        return daily_sums(
            metric, stored, np.searchsorted(stored, periods), arms, dates, project.metric(metric.metric.name)
        )

    roles = _roles([metric for metric in facts.metrics if metric.metric.kind is not Kind.OVERLAP], settings)
    dailies = [laid_out(metric) for metric, _ in roles]
    plan = _plan(periods, dates.launch or dates.start, settings, dailies)

    changes: dict[bytes, list[tuple[int, int]]] = {}  # most metrics have the same visitors
    panels = []
    for daily, (_, role) in zip(dailies, roles, strict=True):
        visitors, own = np.maximum(daily.sums[VISITORS, 0], 0), project.metric(daily.metric.name)
        if (key := visitors.tobytes()) not in changes:
            changes[key] = split_changes(visitors) if arms.design.randomised and len(arms.names) > 1 else []
        lag = 0 if daily.metric.by_exposure else DEFAULT_LAG if own.lag_days is None else own.lag_days
        lagged = with_lag(
            changes[key], periods, lag, only_after_steady=settings.weights == "none" and own.lag_days is None
        )
        panels.append(
            build_panel(daily, role, own, arms, lagged, plan, _baseline(daily, role, settings), facts.calendar)
        )

    found = checks.run_all(facts, settings, arms, periods, panels)
    if (
        arms.design.randomised
        and len(arms.names) > 1
        and settings.weights != "none"
        and dailies[0].metric.kind is not Kind.COUNT
    ):
        found.insert(0, check_split(panels[0], arms, facts.calendar, periods))
    failed = np.logical_or.reduce([np.broadcast_to(days, periods.shape) for _, days in found])
    overlaps = {folded(m.metric.name): laid_out(m) for m in facts.metrics if m.metric.kind is Kind.OVERLAP}
    return Study(facts, settings, arms, periods, plan, panels, overlaps, [check for check, _ in found], failed)


def _plan(periods: Array, first: date | int | None, settings: ExperimentSettings, dailies: list[Daily]) -> Plan:
    gaps = np.minimum.accumulate(np.diff(periods))
    steps = np.append(
        1, np.where((gaps >= 7) & (gaps <= 31), gaps, 1)
    )  # a weekly or monthly row is dated by its first day
    elapsed = np.maximum.accumulate(periods + steps - (periods[0] if first is None else period_of(first)))
    metrics_so_far = sum((daily.sums[VISITORS, 0].sum(axis=1).cumsum() > 0).astype(int) for daily in dailies)
    return Plan(
        elapsed,
        int(steps[-1]),
        settings.planned_days or DEFAULT_PLANNED_DAYS,
        settings.alpha,
        np.asarray(metrics_so_far),
    )


def _require_fair_comparison(facts: Facts, settings: ExperimentSettings, arms: Arms, periods: Array) -> None:
    if settings.launch is not None and period_of(settings.launch) <= periods[0] - max(
        one.metric.window for one in facts.metrics
    ):
        raise Mistake(
            f"{setting('launch')} has no days before it: the data starts on {facts.calendar.words(periods[0])}."
        )
    for metric, _, _ in facts.metrics:
        if (
            settings.launch is not None
            and metric.per_user
            and not metric.by_exposure
            and metric.kind is not Kind.OVERLAP
        ):
            raise Mistake(
                f'Users come back, so those from before the launch have had longer to add to "{metric.name}". '
                f"Give everyone the same time with {setting('window_days')}."
            )
        if metric.kind is Kind.COUNT and arms.shares and len(set(arms.shares)) > 1:
            raise Mistake(
                f'"{metric.name}" is a count with no denominator, so uneven arms can\'t be compared. '
                f"Add {setting('visitors')}."
            )


def _require_matching_dates(calendar: Calendar, settings: ExperimentSettings) -> None:
    given = {"start": settings.start, "end": settings.end, "launch": settings.launch}
    for name, day in [*given.items(), *(("exclude_dates", day) for day in settings.exclude_dates)]:
        if day is not None and calendar is Calendar.NONE and name in ("launch", "exclude_dates"):
            raise Mistake(f"{setting(name)} needs dated rows. Name their column with {setting('date')}.")
        if day is not None and isinstance(day, int) != (calendar in (Calendar.YEAR, Calendar.NUMBER)):
            wanted = (
                "a date, such as 2026-01-31" if isinstance(day, int) else f"a {calendar.unit} number, as in the data"
            )
            raise Mistake(f"{setting(name)} is {day}. Give {wanted}.")


def _roles(metrics: list[MetricFacts], settings: ExperimentSettings) -> list[tuple[MetricFacts, Role]]:
    names = [folded(metric.metric.name) for metric in metrics]
    primary = folded(settings.primary) if settings.primary else names[0]
    if primary not in names:
        listed = quoted(metric.metric.name for metric in metrics)
        raise Mistake(f'{setting("primary")} is "{settings.primary}", but the metrics are {listed}. Name one of them.')
    guardrails = {folded(name) for name in settings.guardrails}
    roles: list[tuple[MetricFacts, Role]] = [
        (metric, "primary" if name == primary else "guardrail" if name in guardrails else "supporting")
        for metric, name in zip(metrics, names, strict=True)
    ]
    return sorted(roles, key=lambda pair: ("primary", "guardrail", "supporting").index(pair[1]))


def _baseline(daily: Daily, role: Role, settings: ExperimentSettings) -> float | None:
    if role != "primary" or settings.baseline is None:
        return None
    if daily.metric.kind is Kind.RATE and settings.baseline >= 1:
        raise Mistake(f"{setting('baseline')} is {settings.baseline:g}, but a rate is below 1. Write 10% as 0.10.")
    return settings.baseline
