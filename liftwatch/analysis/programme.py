"""What past experiments say about new ones: the winner's curse, and which metrics move together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import median

import numpy as np

from liftwatch.analysis.periods import against
from liftwatch.analysis.study import Study
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind, Metric
from liftwatch.model.news import Programme, Summary
from liftwatch.model.report import DECISIONS, Action, Outcome
from liftwatch.settings.values import folded
from liftwatch.stats.arrays import Sample, log_ratio
from liftwatch.stats.association import kendall_tau_b
from liftwatch.stats.shrinkage import SCALES, log_rate_ratio, scale_evidence

ENOUGH_FOR_A_PRIOR, ENOUGH_TO_CORRELATE = 20, 10  # experiments


def measured(metric: Metric, variant: Sample, control: Sample) -> tuple[Array, Array]:
    """The log lift, and its variance."""
    return (log_rate_ratio if metric.kind is Kind.RATE else log_ratio)(variant, control)


def outcomes_of(study: Study) -> list[Outcome]:
    """Each arm against the first. "The best of the others" is picked by the data, and would bias a prior."""
    if not study.arms.design.randomised or study.failed[-1]:
        return []
    last, found = float(study.periods[-1]) if study.facts.calendar is Calendar.DATE else np.nan, []
    for panel in study.panels:
        arms, first = against(panel.metric, panel.daily.sums[:, :1].cumsum(axis=2), panel.changes, 0)
        log_lift, variance = measured(panel.metric, arms.at((0, -1)), first.at((0, -1)))
        variance = variance * panel.noise.factor[0, -1].max(initial=1)
        found += [
            Outcome(study.facts.name, panel.metric.name, study.arms.names[arm], log_lift[arm], variance[arm], last)
            for arm in range(1, len(log_lift))
            if np.isfinite(log_lift[arm]) and variance[arm] > 0
        ]
    return found


class Priors:
    """The scale of each metric's prior, for any experiment, from the outcomes that it may use."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self._metrics: dict[str, tuple[Array, Array, dict[str, int], Array]] = {}
        for metric, own in _by_metric(outcomes).items():
            own.sort(
                key=lambda outcome: (
                    np.isnan(outcome.last_period),
                    np.nan_to_num(outcome.last_period),
                    outcome.experiment,
                )
            )
            names, _, _, log_lift, variance, last = (np.array(column) for column in zip(*own, strict=True))
            firsts = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
            if len(firsts) >= ENOUGH_FOR_A_PRIOR:
                evidence = np.add.reduceat(scale_evidence(log_lift, variance), firsts)
                rows = {name: row for row, name in enumerate(names[firsts].tolist())}
                self._metrics[metric] = (last[firsts], evidence.cumsum(axis=0), rows, evidence)

    def scales(self, experiment: str, first_period: int | None) -> dict[str, float]:
        """From those that ended before it started; without dates, from all the others."""
        found = {}
        for metric, (ends, running, rows, evidence) in self._metrics.items():
            count = len(ends) if first_period is None else int(ends.searchsorted(first_period))
            own = first_period is None and experiment in rows
            if count - own >= ENOUGH_FOR_A_PRIOR:
                found[metric] = float(
                    SCALES[(running[count - 1] - (evidence[rows[experiment]] if own else 0)).argmax()]
                )
        return found


def overview(summaries: Iterable[Summary], outcomes: Sequence[Outcome]) -> Programme:
    finished = [summary for summary in summaries if summary.action in DECISIONS]
    won = [summary for summary in finished if summary.action == Action.SHIP]
    lifts = [abs(summary.lift) for summary in won if summary.lift is not None]
    # One variant from each experiment, since its variants share a control.
    by_metric = {own[0].metric: {one.experiment: one.log_lift for one in own} for own in _by_metric(outcomes).values()}
    common = sorted(by_metric, key=lambda metric: (-len(by_metric[metric]), metric))[:8]
    agreements = []
    for first, second in combinations(common, 2):
        if len(shared := sorted(by_metric[first].keys() & by_metric[second].keys())) >= ENOUGH_TO_CORRELATE:
            tau = kendall_tau_b(*(np.array([by_metric[metric][name] for name in shared]) for metric in (first, second)))
            agreements += [] if np.isnan(tau) else [(first, second, tau, len(shared))]
    return Programme(len(finished), len(won), median(lifts) if lifts else None, agreements)


def _by_metric(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    grouped = defaultdict(list)
    for outcome in outcomes:
        grouped[folded(outcome.metric)].append(outcome)
    return grouped
