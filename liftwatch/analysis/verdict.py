"""The verdict on every day: a group-sequential test, and the interval that goes with it."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from liftwatch.analysis.methods import Figures, across, panels_of
from liftwatch.analysis.panel import Panel, Plan
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Array, Kind
from liftwatch.model.report import Verdict
from liftwatch.stats.approximate import as_student, pooled_rate, welch_t
from liftwatch.stats.arrays import Sample, lift, quiet
from liftwatch.stats.intervals import mean_lift_interval, mean_t, rate_lift_interval, rate_z
from liftwatch.stats.sequential import boundaries, share_spent

FULL_WEEK = 7  # `better` waits this long, so that every weekday has had its say
VERDICTS = list(Verdict)
TESTS_AT_ONCE = 512


def earliest_win(planned_days: int) -> int:
    return min(FULL_WEEK, planned_days)


def verdicts(studies: Sequence[Study]) -> list[Figures]:
    def tested(kind: Kind, variant: Sample, control: Sample, bound: Array) -> list[Array]:
        z, interval = (rate_z, rate_lift_interval) if kind is Kind.RATE else (mean_t, mean_lift_interval)
        return [z(variant, control), *interval(variant, control, bound)]

    owners, panels = [study for study in studies for _ in study.panels], panels_of(studies)
    bounds = [_widened(*both) for both in zip(owners, panels, _boundaries(owners, panels), strict=True)]
    figures = []
    for study, panel, bound, (z, low, high) in zip(
        owners, panels, bounds, across(panels, tested, outputs=3, extra=bounds), strict=True
    ):
        z = panel.sign * np.where(np.isfinite(z), z, np.nan)  # values that never vary give no measure of error
        change = np.where(panel.usable, lift(panel.variant.mean, panel.control.mean), np.nan)
        low, high = (np.where(np.isnan(z), np.nan, end) for end in (low, high))
        figures.append(
            {
                "lift": change,
                "lift_low": low,
                "lift_high": high,
                "z": z,
                "boundary": bound,
                **_decide(study, z, bound, _old_enough(study, panel)),
            }
        )
    return figures


def _boundaries(owners: list[Study], panels: list[Panel]) -> list[Array]:
    """One row for each comparison, padded to a common length, so that the whole batch takes each look together."""
    longest = max((len(study.periods) for study in owners), default=0)
    rows = [np.zeros((2, 0, longest))]
    for study, panel in zip(owners, panels, strict=True):
        looks = (
            np.array([_information(panel), _spend(study.plan, panel)]).swapaxes(2, 3).reshape(2, -1, len(study.periods))
        )
        rows.append(np.concatenate([looks, np.zeros((*looks.shape[:2], longest - looks.shape[2]))], axis=2))
    information, spend = np.concatenate(rows, axis=1)
    chunks = [np.s_[start : start + TESTS_AT_ONCE] for start in range(0, len(spend) + 1, TESTS_AT_ONCE)]
    found = np.vstack([boundaries(information[chunk], spend[chunk]) for chunk in chunks])
    parts = np.split(found, np.cumsum([part.shape[1] for part in rows[1:]]))
    return [
        part[:, :days].reshape(segments, variants, days).swapaxes(1, 2).copy()
        for part, (segments, days, variants) in zip(parts, (panel.usable.shape for panel in panels), strict=False)
    ]


@quiet
def _information(panel: Panel) -> Array:
    """The variance of the score. It follows conversions, not visitors, so late conversions count as news."""
    variant, control = panel.variant, panel.control
    if panel.metric.kind is Kind.RATE:
        rate = pooled_rate(variant, control)
        variance = rate * (1 - rate)
    else:
        variance = variant.variance + control.variance
    return np.asarray(np.nan_to_num(variance / (1 / variant.size + 1 / control.size)))


def _spend(plan: Plan, panel: Panel) -> Array:
    """A day with nothing to compare is no look; its share of alpha waits for the next."""
    by_now = panel.usable * share_spent(np.maximum(plan.elapsed, 0) / plan.days)[:, None]
    spend = np.diff(np.maximum.accumulate(by_now, axis=1), axis=1, prepend=0) * panel.alpha
    return np.where(panel.usable, np.maximum(spend, 1e-18), 0)


@quiet
def _widened(study: Study, panel: Panel, bound: Array) -> Array:
    if study.facts.state.one_look:
        bound[:, -1] = -special.ndtri(panel.alpha[:, -1] / 2)
    freedom = panel.noise.freedom
    if panel.metric.kind is not Kind.RATE:
        smallest = np.minimum(panel.variant.size, panel.control.size) - 1
        freedom = np.minimum(freedom, np.fmax(welch_t(panel.variant, panel.control)[1], smallest))
    estimated = np.isfinite(freedom)
    bound[estimated] = as_student(bound[estimated], freedom[estimated])
    return np.asarray(bound * np.sqrt(panel.noise.factor))


def _old_enough(study: Study, panel: Panel) -> Array:
    """A comparison that starts late, as a new metric or arm does, waits for its own week."""
    plan, first = study.plan, panel.usable.argmax(axis=1, keepdims=True)
    age = plan.elapsed[:, None] - np.where(first > 0, np.maximum(plan.elapsed[first] - 1, 0), 0)
    return np.asarray(age >= earliest_win(plan.days))


def _decide(study: Study, z: Array, bound: Array, old_enough: Array) -> Figures:
    plan, state, failed = study.plan, study.facts.state, study.failed[:, None]
    days = np.arange(z.shape[1])[:, None]
    last = days == days[-1]
    final = last & state.one_look
    over = (plan.elapsed[:, None] >= plan.days) | (last & state.ended)
    verdict = np.where(over, VERDICTS.index(Verdict.INCONCLUSIVE), VERDICTS.index(Verdict.KEEP_RUNNING)) * np.ones(
        z.shape, int
    )
    since = np.full(z.shape, -1)
    for kind, evidence, allowed in ((Verdict.BETTER, z, old_enough | final), (Verdict.WORSE, -z, True)):
        holds = (evidence > 0) & ~failed
        crossed = holds & allowed & (evidence > bound)
        # A verdict stands from a crossing until a check fails or the sign turns. A single look owes nothing to the
        # past.
        broken = np.maximum.accumulate(np.where(~holds | (final & ~crossed), days, -1), axis=1)
        stands = np.maximum.accumulate(np.where(crossed, days, -1), axis=1) > broken
        begins = stands & ((np.diff(stands.astype(int), axis=1, prepend=0) > 0) | final)
        verdict[stands], since[stands] = VERDICTS.index(kind), np.maximum.accumulate(begins * days, axis=1)[stands]
    return {"verdict": np.where(failed, VERDICTS.index(Verdict.INVALID), verdict), "since": since}
