"""Checks on the data. Each gives its outcome on the last day, and the days on which it fails."""

from collections.abc import Iterator

import numpy as np

from liftwatch.analysis.arms import Arms
from liftwatch.analysis.daily import PARTNER, PARTNER_SQUARES, TOTAL, VISITORS, kept_periods
from liftwatch.analysis.direction import check_directions
from liftwatch.analysis.panel import Panel
from liftwatch.errors import counted, quoted, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Facts, Kind
from liftwatch.model.report import Check, Design
from liftwatch.settings import ExperimentSettings
from liftwatch.settings.values import folded
from liftwatch.stats.approximate import welch_test
from liftwatch.stats.arrays import Sample, quiet

Checked = tuple[Check, Array | bool]  # with the days on which it fails
RESTATEMENT = 0.02  # a running total may fall this much, or by two
SURPRISING_ABSENCE = 10  # visitors or conversions that were due, where none came


@quiet
def run_all(
    facts: Facts, settings: ExperimentSettings, arms: Arms, periods: Array, panels: list[Panel]
) -> list[Checked]:
    primary, calendar = panels[0], facts.calendar
    found = [_impossible_totals(panels, arms, calendar, periods)]
    if arms.design is not Design.LAUNCH:
        found.append(_empty_arms(primary, arms, facts.state.ended))
    warnings = [*_denominators(panels, arms), *_few_users(panels, arms), *_guardrails(settings, panels)]
    warnings += check_directions(panels)
    if primary.metric.kind is Kind.COUNT and arms.design.randomised and not arms.shares:
        assumed = (
            "With no visitors to go by, the arms are taken to have equal traffic. "
            f"Confirm it with {setting('weights')}."
        )
        warnings.append(Check("sample_ratio", "warn", assumed))
    if calendar is not Calendar.NONE:
        if primary.metric.cumulative is None and not primary.metric.per_user:
            found.append(_looks_cumulative(primary))
        warnings += [_missing_days(panels, calendar, periods, settings), _stopped(panels, arms, calendar, periods)]
        if arms.design.randomised and not primary.metric.per_user:
            warnings.append(_noise(panels))
    if facts.crossovers is not None and arms.design.randomised:
        detail = f"{facts.crossovers:,} {'user was' if facts.crossovers == 1 else 'users were'} in more than one arm"
        warnings.append(
            _warning("crossovers", facts.crossovers and f"{detail}, and left out.", "No user was in two arms.")
        )
    return found + [(check, False) for check in warnings]


def _warning(name: str, fault: str | int | None, otherwise: str) -> Check:
    return Check(name, "warn", str(fault)) if fault else Check(name, "pass", otherwise)


def _empty_arms(panel: Panel, arms: Arms, ended: bool) -> Checked:
    visitors = panel.daily.sums[VISITORS, 0].cumsum(axis=0)
    # On a quiet first day, an arm may have had nobody by chance.
    due = (
        visitors.sum(axis=1, keepdims=True) * np.array(arms.shares or 1 / max(len(arms.names), 2)) >= SURPRISING_ABSENCE
    )
    due[-1] |= ended
    if arms.design is Design.CONTROL and len(arms.names) == 1:
        fault, failed = f'Only "{arms.names[0]}" has rows; the other arms have none.', due[:, 0]
    else:
        empty = (visitors <= 0) & due & ((visitors[-1] <= 0) | (arms.shares is not None))
        names = quoted(name for name, none in zip(arms.names, empty[-1], strict=True) if none)
        fault, failed = f'{names} has no visitors for "{panel.metric.name}".', empty.any(axis=1)
    if failed[-1]:
        return Check(
            "empty_arm", "fail", f"{fault} Look for a missing file, a blank cell, a filter or a misspelt arm."
        ), failed
    return Check("empty_arm", "pass", "No arm is missing."), failed


def _impossible_totals(panels: list[Panel], arms: Arms, calendar: Calendar, periods: Array) -> Checked:
    first_fault, check = len(periods), Check("running_totals", "pass", "The totals are possible.")
    for panel in panels:
        name, daily = panel.metric.name, panel.daily
        faults = []
        total, size = daily.sums[TOTAL, 0].cumsum(axis=0), daily.sizes[0].cumsum(axis=0)
        if panel.metric.kind is Kind.RATE:
            for day, arm in np.argwhere(total > size)[:1]:
                counts = f'{total[day, arm]:,.0f} "{name}" of {size[day, arm]:,.0f} {panel.metric.per or "visitors"}'
                faults.append(
                    (day, arm, f"has {counts}", "Look for swapped columns, or for events counted in place of users.")
                )
        for label, running in (("visitors", size), (f'"{name}"', total))[: 1 if panel.metric.kind is Kind.VALUE else 2]:
            peak = np.maximum.accumulate(running, axis=0)
            for day, arm in np.argwhere(peak - running > np.maximum(RESTATEMENT * peak, 2))[
                : 1 if panel.metric.cumulative else 0
            ]:
                fall = f"falls from {peak[day, arm]:,.0f} to {running[day, arm]:,.0f} {label}"
                faults.append(
                    (
                        day,
                        arm,
                        fall,
                        f"Mend that row or, if these are daily counts, remove {setting('cumulative')}. "
                        "For undated totals, use `liftwatch forget`.",
                    )
                )
        for day, arm, fault, mend in faults:
            if day < first_fault:
                when = "" if calendar is Calendar.NONE else f" by {calendar.words(periods[day])}"
                first_fault, check = day, Check("running_totals", "fail", f'"{arms.names[arm]}" {fault}{when}. {mend}')
    return check, np.arange(len(periods)) >= first_fault


def _looks_cumulative(panel: Panel) -> Checked:
    counts, counted = panel.daily.sums[:2, 0], np.flatnonzero(panel.daily.sums[VISITORS, 0].any(axis=1))
    if panel.metric.kind is not Kind.RATE:
        counts = counts[[TOTAL if panel.metric.kind is Kind.COUNT else VISITORS]]
    both = (counts[0, counted[1:]] > 0) & (counts[0, counted[:-1]] > 0)
    steps = np.diff(counts[:, counted], axis=1) * both
    rose, moved = np.zeros((2, len(panel.daily.blank)))
    moved[counted[1:]] = steps.any(axis=(0, 2))
    rose[counted[1:]] = ((steps[0] > 0) | ~both).all(axis=1) & (steps >= 0).all(axis=(0, 2)) & both.any(axis=1)
    days = np.where(
        rose.cumsum() >= 0.9 * moved.cumsum(), rose.cumsum() + 1, 0
    )  # a restatement may break one step in ten
    if days[-1] < 4:
        return Check("cumulative", "pass", "The rows look like counts for each day."), days >= 7
    detail = (
        f"Every count rises every day, as running totals do; if they are, set {setting('cumulative')}. "
        "If they are daily counts, set `cumulative = false` (--no-cumulative)."
    )
    return Check("cumulative", "fail" if days[-1] >= 7 else "warn", detail), days >= 7


def _missing_days(panels: list[Panel], calendar: Calendar, periods: Array, settings: ExperimentSettings) -> Check:
    faults = []
    if len(periods) > 1 and np.diff(periods).min() == 1:
        expected = np.arange(periods[0], min(periods[-1], periods[0] + 100_000))
        missing = np.setdiff1d(expected[kept_periods(expected, settings)], periods, assume_unique=True)
        if len(missing):
            faults.append(f"No rows for {_some_days(missing, calendar)}.")
    faults += [
        f'"{panel.metric.name}" is blank or lacks an arm on '
        f"{_some_days(periods[panel.daily.blank], calendar)}: left out in every arm."
        for panel in panels
        if panel.daily.blank.any()
    ]
    return _warning("missing_days", " ".join(faults[:4]), f"No {calendar.unit} is missing.")


def _some_days(periods: Array, calendar: Calendar) -> str:
    more = len(periods) - 1
    return calendar.words(periods[0]) + (f" and {counted(more, f'later {calendar.unit}')}" if more else "")


def _stopped(panels: list[Panel], arms: Arms, calendar: Calendar, periods: Array) -> Check:
    for panel in panels:
        if panel.metric.kind is Kind.RATE:
            totals, sizes = panel.daily.sums[TOTAL, 0], panel.daily.sizes[0]
            silent = (totals[::-1].cumsum(axis=0) == 0)[::-1]
            due = (sizes * silent).sum(axis=0) * totals.sum(axis=0) / (sizes * ~silent).sum(axis=0)
            for arm in np.flatnonzero(due >= SURPRISING_ABSENCE)[:1]:
                since = calendar.words(periods[silent[:, arm].argmax()])
                fault = (
                    f'"{arms.names[arm]}" has had no "{panel.metric.name}" since {since}, '
                    f"where about {due[arm]:,.0f} were due."
                )
                return Check("conversions_stopped", "warn", f"{fault} Look for broken tracking.")
    return Check("conversions_stopped", "pass", "Conversions have not stopped.")


def _noise(panels: list[Panel]) -> Check:
    factor, name = max((panel.noise.factor[0, -1].max(initial=1), panel.metric.name) for panel in panels)
    fault = (
        f'"{name}" varies {factor:.1f} times as much from day to day as independent visitors would, so its interval is '
        "wider. Look for page views or repeat visits counted as visitors."
    )
    return _warning("extra_noise", fault if factor > 1 else None, "The counts vary no more than chance explains.")


def _denominators(panels: list[Panel], arms: Arms) -> Iterator[Check]:
    ratios, moved = [panel for panel in panels if panel.metric.per and arms.design.randomised], []
    for panel in ratios:
        sums = panel.daily.sums[:, 0].sum(axis=1)
        mean = sums[PARTNER] / sums[VISITORS]
        by_user = panel.metric.kind is Kind.VALUE
        variance = (
            sums[PARTNER_SQUARES] / sums[VISITORS] - mean**2 if by_user else mean * np.where(mean < 1, 1 - mean, 1)
        )
        each = Sample(sums[VISITORS], mean, variance)
        if (welch_test(each.at(np.s_[1:]), each.at(np.s_[:1])) < 0.01 / len(mean)).any():
            moved.append(
                f'"{panel.metric.per}" for each visitor differs between arms, '
                f'so "{panel.metric.name}" compares unlike groups.'
            )
    if ratios:
        fault = moved and " ".join(
            [*moved, "The treatment may have moved it: judge by the figure for each visitor too."]
        )
        yield _warning("denominator", fault or None, "The denominators are alike in every arm.")


def _few_users(panels: list[Panel], arms: Arms) -> Iterator[Check]:
    for panel in panels:
        name, tables, faults = panel.metric.name, panel.daily.tables, []
        if tables is None:
            if panel.settings.cap and panel.metric.kind is Kind.VALUE:
                yield Check("cap", "warn", f'"{name}" is not capped: that needs a row for each user.')
            continue
        for (segment, arm), (values, _, users) in tables.items():
            if segment or users.sum() < 20:
                continue
            squares = (values - values @ users / users.sum()) ** 2
            top = np.argsort(-squares)[:5]
            shares = np.repeat(squares[top], np.minimum(users[top], 5).astype(int))[:5].cumsum() / (squares @ users)
            few = 1 if shares[0] > 0.4 else 5 if shares[-1] > 0.5 and users.sum() >= 200 else 0
            if few:
                who = (
                    f"One user with {values[top[0]]:,.6g} makes"
                    if few == 1
                    else f"Five users, with up to {values[top[0]]:,.6g}, make"
                )
                faults.append(f'{who} {shares[few - 1]:.0%} of the variance of "{name}" in "{arms.names[arm]}".')
        fault = faults and " ".join(
            [*faults[:3], f'A few extreme users can carry a result: try {setting("cap")} at "p99".']
        )
        yield _warning("outliers", fault or None, f'No few users carry "{name}".')


def _guardrails(settings: ExperimentSettings, panels: list[Panel]) -> Iterator[Check]:
    compared = {folded(panel.metric.name) for panel in panels if panel.usable[0, -1].any()}
    if unchecked := [name for name in settings.guardrails if folded(name) not in compared]:
        yield Check("guardrails", "warn", f"{quoted(unchecked)} has nothing to compare, so it guards nothing here.")
