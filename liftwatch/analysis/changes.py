"""When a rate, a count, the lift or the split changed."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from liftwatch.analysis.daily import TOTAL, VISITORS, sample_of
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.periods import left_out
from liftwatch.analysis.study import Study
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind
from liftwatch.model.findings import Change, Series
from liftwatch.model.report import Design
from liftwatch.stats.arrays import quiet
from liftwatch.stats.switchpoint import Switch, levels, noisy_poisson_switch, step_switch

FEWEST_PERIODS = 14  # two of each weekday
MOST_ROUNDS = 3  # of looking again on each side


@quiet
def find_changes(study: Study) -> list[Change]:
    if len(study.periods) < FEWEST_PERIODS:
        return []
    design, primary, changes = study.arms.design, study.panels[0], list[Change]()
    for panel in [primary] if design.randomised else study.panels:
        for name, totals, sizes in arm_series(study, panel):
            changes += _level_changes(study, panel, name, totals, sizes)
    if design.randomised and len(study.arms.names) > 1:
        visitors = np.maximum(primary.daily.sums[VISITORS, 0], 0)
        for arm, name in list(enumerate(study.arms.names))[1:]:
            share = visitors[:, arm], visitors.sum(axis=1)
            changes += _search(study, primary, name, "split", *share, _stepped(*_logit(*share)))
            if design is Design.CONTROL and not study.failed[-1]:
                changes += _lift_changes(study, primary, arm)
    return changes


def arm_series(study: Study, panel: Panel) -> Iterator[tuple[str, Array, Array]]:
    """Each arm's daily totals and their denominators. Before and after a launch are one arm."""
    totals, sizes = panel.daily.sums[TOTAL, 0], panel.daily.sizes[0]
    if study.arms.design is Design.LAUNCH:
        return iter([(study.arms.source, totals.sum(axis=1), sizes.sum(axis=1))])
    return zip(study.arms.names, totals.T, sizes.T, strict=True)


Model = Callable[[Array, Array, Array], Switch]  # from the rows to use, their periods and their weekdays


def _stepped(values: Array, variance: Array) -> Model:
    return lambda rows, periods, weekdays: step_switch(values[rows], variance[rows], periods, weekdays)


def _logit(totals: Array, sizes: Array) -> tuple[Array, Array]:
    hits, overall = np.clip(totals, 0, sizes), np.clip((totals.sum() + 0.5) / (sizes.sum() + 1), 1e-12, 1 - 1e-12)
    # Half a conversion's pull, towards the overall rate, so that quiet days don't read as high ones.
    pull = 0.5 / min(overall, 1 - overall)
    return special.logit((hits + pull * overall) / (sizes + pull)), 1 / (sizes * overall * (1 - overall))


def _level_changes(study: Study, panel: Panel, name: str, totals: Array, sizes: Array) -> list[Change]:
    if panel.metric.kind is Kind.COUNT:
        counts = np.maximum(totals, 0)
        return _search(
            study, panel, name, "count", totals, sizes, lambda rows, *when: noisy_poisson_switch(counts[rows], *when)
        )
    if panel.metric.kind is Kind.RATE:
        return _search(study, panel, name, "rate", totals, sizes, _stepped(*_logit(totals, sizes)))
    variance = np.nanmax(panel.totals.variance[0, -1], initial=0) / np.maximum(sizes, 1)
    # With one value a day, its variance is the very noise that the model estimates.
    floor = variance if sizes.max() > 1 else variance * 1e-6
    return _search(study, panel, name, "rate", totals, sizes, _stepped(totals / sizes, floor)) if variance.all() else []


def _lift_changes(study: Study, panel: Panel, arm: int) -> list[Change]:
    """On the difference relative to the day's level, which has no trouble with days of no conversions."""
    day = sample_of(panel.metric, panel.daily.sums[:, 0][..., [0, arm]])
    overall = panel.arms.at((0, -1, [0, arm]))
    level = day.conversions.sum(axis=1) / day.size.sum(axis=1)
    usable = (day.size > 0).all(axis=1) & (level > 0) & ~left_out(panel.changes, len(level))
    gap = (day.mean[:, 1] - day.mean[:, 0]) / level
    variance = (1 / day.size).sum(axis=1) * overall.variance.mean() / overall.mean.mean() / level
    weight = np.where(usable & (variance > 0), 1 / (1 / day.size).sum(axis=1), 0)
    control, difference = (np.nan_to_num(weight * part) for part in (day.mean[:, 0], day.mean[:, 1] - day.mean[:, 0]))
    return _search(
        study, panel, study.arms.names[arm], "lift", difference, control, _stepped(gap, variance), weight > 0
    )


def _search(
    study: Study,
    panel: Panel,
    variant: str,
    series: Series,
    totals: Array,
    sizes: Array,
    model: Model,
    usable: Array | None = None,
) -> list[Change]:
    """The main change first, then any clear ones on each side of it."""
    candidates = max(len(study.arms.names) - 1, 1) if series in ("lift", "split") else 1  # they share the prior odds

    def look(rows: Array, depth: int) -> list[Change]:
        if len(rows) < FEWEST_PERIODS or not totals[rows].any():
            return []
        periods = study.periods[rows]
        daily = study.facts.calendar is Calendar.DATE and periods[-1] - periods[0] < 2 * len(rows)
        switch = model(rows, periods, periods % 7 if daily else np.zeros(len(rows), int))
        switch = switch._replace(log_odds=switch.log_odds - np.log(candidates) - depth)
        if np.isnan(switch.log_odds):
            return []
        cut = int(switch.when.argmax())
        before, after = levels(switch, totals[rows], sizes[rows])
        change = Change(
            metric=panel.metric.name,
            variant=variant,
            series=series,
            probability=switch.probability,
            period=int(periods[cut]),
            low=int(periods[switch.period_at(0.025)]),
            high=int(periods[switch.period_at(0.975)]),
            before=before,
            after=after,
            trend_fits=switch.trend_fits,
            periods=periods,
            values=totals[rows] / sizes[rows],
            when=switch.when,
        )
        if not change.clear or change.trend_fits or depth == MOST_ROUNDS:
            return [change] if change.clear or depth == 0 else []
        return [change, *look(rows[:cut], depth + 1), *look(rows[cut:], depth + 1)]

    return look(np.flatnonzero(sizes > 0 if usable is None else usable), 0)
