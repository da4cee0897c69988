"""Is the split of visitors as planned? A step between usual splits is a ramp; anything else is a fault."""

from functools import cache

import numpy as np

from liftwatch.analysis.arms import Arms
from liftwatch.analysis.checks import Finding
from liftwatch.analysis.daily import VISITORS
from liftwatch.analysis.panel import Panel
from liftwatch.errors import setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array
from liftwatch.model.report import Check, Design
from liftwatch.stats.arrays import quiet
from liftwatch.stats.split import anytime_p, chi_square_p

FAIL, WARN = 0.001, 0.01
USUAL_SHARES = (0.99, 0.95, 0.9, 0.8, 0.75, 0.7)


def check_split(panel: Panel, arms: Arms, calendar: Calendar, periods: Array) -> Finding:
    daily, changes = np.maximum(panel.daily.sums[VISITORS, 0], 0), panel.changes
    starts = [0, *(change.start for change in changes)]
    known = [0, *(change.evident for change in changes), len(daily)]
    p, worst_closed, excused = np.ones(len(daily)), 1.0, False
    for index, start in enumerate(starts):
        # A ramp may fall in mid-day, so the days on either side of a change are not tested.
        running = daily[start : known[index + 1] + 1].cumsum(axis=0)
        tested = running - daily[start] * (index > 0) * (np.arange(len(running)) > 0)[:, None]
        fit, shares = _fit(tested, arms, calendar, ramped=index > 0)
        days = np.arange(known[index], known[index + 1])
        today = np.where((days == start) & (index > 0), np.maximum(fit[days - start], FAIL), fit[days - start])
        p[days] = np.minimum(today, worst_closed)
        if index + 1 < len(starts):
            length = starts[index + 1] - start
            excused = length == 1 and index > 0 and not excused and _between(*daily[start - 1 : start + 2])
            closed = _fit(tested[[max(length - 2, min(length - 1, index > 0))]], arms, calendar, ramped=True)[0]
            worst_closed = min(worst_closed, 1.0 if excused else float(closed[0]))
    changed = [calendar.words(periods[start]) for start in starts[1:]]
    return _described(float(p[-1]), daily.sum(axis=0), shares, arms, changed), p < FAIL


@cache
def _usual_splits(arms: int, has_control: bool) -> Array:
    """The even one first. With more than two arms, only a control may be the large one."""
    shares = [*USUAL_SHARES, *(1 - share for share in USUAL_SHARES)] if arms == 2 else USUAL_SHARES * has_control
    return np.array([[share, *[(1 - share) / (arms - 1)] * (arms - 1)] for share in (1 / arms, *shares)])


def _fit(visitors: Array, arms: Arms, calendar: Calendar, *, ramped: bool) -> tuple[Array, Array]:
    """Each row's p-value under the split that fits it best, and the last row's split."""
    test = chi_square_p if calendar is Calendar.NONE else anytime_p
    planned = np.array(arms.shares or [])
    p, shares = (np.nan_to_num(test(visitors, planned), nan=1) if arms.shares else np.zeros(len(visitors))), planned
    if arms.shares and not ramped:
        return p, shares
    live = visitors > 0
    live[live.sum(axis=1) < 2] = True
    for pattern in live[:1] if live.all() else np.unique(live, axis=0):
        rows = np.flatnonzero((live == pattern).all(axis=1))
        splits = _usual_splits(int(pattern.sum()), arms.design is Design.CONTROL and bool(pattern[0]))
        fits = np.nan_to_num(test(visitors[rows][:, None, pattern], splits), nan=1)
        best = np.where(fits[:, 0] >= WARN, 0, fits.argmax(axis=1))
        p[rows] = np.maximum(p[rows], fits[np.arange(len(rows)), best])
        if rows[-1] == len(visitors) - 1:
            shares = splits[best[-1] if p[-1] >= FAIL else 0]
    return p, shares


@quiet
def _between(before: Array, day: Array, after: Array) -> bool:
    before, day, after = (visitors / visitors.sum() for visitors in (before, day, after))
    moved = np.abs(after - before).argmax()
    return bool((day - before)[moved] * (after - day)[moved] > 0)


def _described(p: float, visitors: Array, shares: Array, arms: Arms, changed: list[str]) -> Check:
    counts = ", ".join(f"{name} {count:,.0f}" for name, count in list(zip(arms.names, visitors, strict=True))[:8])
    even = bool(np.ptp(shares) < 1e-9)
    split = "an even split" if even else f"a {'/'.join(f'{100 * share:.3g}' for share in shares[:8])} split"
    when = ", ".join(changed[:3]) + (" and later" if len(changed) > 3 else "")
    if p < FAIL:
        fault = f"The split moved on {when}, and not as a ramp does" if changed else f"Visitors don't fit {split}"
        return Check(
            "sample_ratio",
            "fail",
            f"{fault}: {counts}. Look for a redirect, bot filter or logging fault that loses visitors in one arm. "
            f'If the split is meant, set {setting("weights")}, or "none" to skip this check; if the experiment is over, '
            "set `end`.",
        )
    if p < WARN:
        fault = (
            f"The split changed on {when} and fits no usual one yet"
            if changed
            else f"The split is a little far from {split}"
        )
        return Check(
            "sample_ratio", "warn", f"{fault}: {counts}. Chance can do this; check the assignment if it lasts."
        )
    if changed:
        outcome = "pass" if arms.shares else "warn"
        return Check(
            "sample_ratio", outcome, f"The split changed on {when}, as in a ramp. Arms are compared within each period."
        )  # type: ignore[arg-type]
    if not even and not arms.shares:
        return Check(
            "sample_ratio", "warn", f"This was taken to be {split}: {counts}. Confirm it with {setting('weights')}."
        )
    return Check("sample_ratio", "pass", f"Visitors fit {split}.")
