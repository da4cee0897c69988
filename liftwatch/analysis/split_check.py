"""Is the split of visitors as planned? A step between usual splits is a ramp; anything else is a fault."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from liftwatch.analysis.arms import Arms
from liftwatch.analysis.checks import Checked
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


def check_split(panel: Panel, arms: Arms, calendar: Calendar, periods: Array) -> Checked:
    daily, changes = np.maximum(panel.daily.sums[VISITORS, 0], 0), panel.changes
    starts = [0, *(change.start for change in changes)]
    known = [0, *(change.evident for change in changes), len(daily)]
    p, worst_closed, excused = np.ones(len(daily)), 1.0, False
    for index, start in enumerate(starts):
        fit = partial(_fit, arms=arms, calendar=calendar, ramped=index > 0)
        # A ramp may fall in mid-day, so the days on either side of a change are not tested.
        tested = daily[start : known[index + 1] + 1].cumsum(axis=0)
        tested[1:] -= daily[start] * (index > 0)
        fits, shares = fit(tested)
        for day in np.flatnonzero(fits < FAIL):
            if (index > 0 and day == 0) or _may_be_ramping(tested[: day + 1], fits, shares, partial(fit, ramped=True)):
                fits[day] = FAIL
        days = np.arange(known[index], known[index + 1])
        p[days] = np.minimum(fits[days - start], worst_closed)
        if index + 1 < len(starts):
            end = starts[index + 1]
            passing = index > 0 and end - start <= 2 and not excused
            excused = passing and _between(daily[start - 1], daily[start:end].sum(axis=0), daily[end])
            closed = fit(tested[[max(end - start - 2, min(end - start - 1, index > 0))]], ramped=True)[0]
            worst_closed = min(worst_closed, 1.0 if excused else float(closed[0]))
    changed = [calendar.words(periods[start]) for start in starts[1:]]
    return _described(float(p[-1]), daily.sum(axis=0), shares[len(daily) - 1 - starts[-1]], arms, changed), p < FAIL


def _may_be_ramping(running: Array, fits: Array, shares: Array, fit: Callable[[Array], tuple[Array, Array]]) -> bool:
    """A small step takes days to show as one. Was all well up to some day, with another split in force since?"""
    well = np.flatnonzero(fits[: len(running) - 1] >= WARN)[-7:]
    if not len(well) or well[-1] == len(running) - 2:
        return bool(len(well))
    since, new_shares = fit(running[-1] - running[well + 1])
    return bool(((since >= WARN) & (new_shares != shares[well]).any(axis=1)).any())


@cache
def _usual_splits(arms: int, has_control: bool) -> Array:
    """The even one first. With more than two arms, only a control may be the large one."""
    shares = [*USUAL_SHARES, *(1 - share for share in USUAL_SHARES)] if arms == 2 else USUAL_SHARES * has_control
    return np.array([[share, *[(1 - share) / (arms - 1)] * (arms - 1)] for share in (1 / arms, *shares)])


def _fit(visitors: Array, *, arms: Arms, calendar: Calendar, ramped: bool) -> tuple[Array, Array]:
    """For each row, the split that fits it best and its p-value; where none fits, the one that was expected."""
    test = chi_square_p if calendar is Calendar.NONE else anytime_p
    expected = np.array(arms.shares or [1 / len(arms.names)] * len(arms.names))
    shares = np.tile(expected, (len(visitors), 1))
    p = np.nan_to_num(test(visitors, expected), nan=1)
    doubtful = p < WARN
    if (arms.shares and not ramped) or not doubtful.any():
        return p, shares
    live = visitors > 0  # an arm may join later, or be dropped
    live[live.sum(axis=1) < 2] = True
    for pattern in np.unique(live[doubtful], axis=0):
        rows = np.flatnonzero(doubtful & (live == pattern).all(axis=1))
        splits = _usual_splits(int(pattern.sum()), arms.design is Design.CONTROL and bool(pattern[0]))
        fits = test(visitors[rows][:, None, pattern], splits)
        better = (fits.max(axis=1) > p[rows]) & (fits.max(axis=1) >= FAIL)
        p[rows[better]], shares[rows[better]] = fits.max(axis=1)[better], 0
        shares[np.ix_(rows[better], pattern)] = splits[fits.argmax(axis=1)[better]]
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
            f'If the split is meant, set {setting("weights")}, or "none" to skip this check; '
            "if the experiment is over, set `end`.",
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
        as_planned = arms.shares is not None and np.allclose(shares, arms.shares)
        ramp = f"The split changed on {when}, as in a ramp, and is now {split}. Arms are compared within each period."
        doubt = f" If nobody changed it, an arm is losing visitors; otherwise confirm it with {setting('weights')}."
        return Check("sample_ratio", "pass", ramp) if as_planned else Check("sample_ratio", "warn", ramp + doubt)
    if not even and not arms.shares:
        return Check(
            "sample_ratio", "warn", f"This was taken to be {split}: {counts}. Confirm it with {setting('weights')}."
        )
    return Check("sample_ratio", "pass", f"Visitors fit {split}.")
