"""Simulated experiments, replayed day by day through the product's own analysis code."""

from typing import NamedTuple

import numpy as np

from liftwatch.analysis.changes import find_changes
from liftwatch.analysis.study import prepare
from liftwatch.analysis.verdict import VERDICTS, verdicts
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Counts, Facts, Frequencies, Kind, Metric, MetricFacts, State
from liftwatch.model.report import Verdict
from liftwatch.settings import Settings

FIRST_DAY = 20_000
WEEKDAYS = 1 + 0.2 * np.sin(np.arange(7) * 2 * np.pi / 7)


def _cells(days, arms):
    names = np.array(["control", *(f"v{arm}" for arm in range(1, arms))] if arms > 1 else ["all"], object)
    return np.full(days * arms, "", object), np.tile(names, days), np.repeat(FIRST_DAY + np.arange(days), arms)


def counted(visitors, conversions):
    """From arrays of shape (days, arms)."""
    zeros = np.zeros(visitors.size)
    counts = Counts(*_cells(*visitors.shape), visitors.ravel() * 1.0, conversions.ravel() * 1.0, zeros, zeros)
    return Facts("simulated", Calendar.DATE, [MetricFacts(Metric("conversions", Kind.RATE), counts)], State())


def rates(rng, *, days=28, daily=2000, shares=(0.5, 0.5), rate=0.05, lift=0.0, late=0, repeats=1, noise=0.0):
    """`daily`, `shares` and `rate` may vary by day. Conversions lag up to `late` days; a visitor counts `repeats`."""
    shares = np.broadcast_to(shares, (days, np.shape(shares)[-1]))
    visitors = rng.multinomial(rng.poisson(np.broadcast_to(daily, days) / repeats), shares)
    chance = (np.broadcast_to(rate, days) * rng.lognormal(-(noise**2) / 2, noise, days))[:, None]
    conversions = rng.binomial(visitors, chance * np.where(np.arange(shares.shape[1]) > 0, 1 + lift, 1))
    if late:
        delayed = rng.multinomial(conversions, np.full(late + 1, 1 / (late + 1)))
        conversions = sum(np.pad(delayed[..., lag], ((lag, 0), (0, 0)))[:days] for lag in range(late + 1))
    return counted(visitors * repeats, conversions * repeats)


def ramp(days, day, before=0.1, after=0.5, part_of_day=0.0):
    share = np.where(np.arange(days) < day, before, after)
    share[day] += part_of_day * (before - after)
    return np.stack([1 - share, share], axis=1)


def revenue(rng, *, days=28, daily=1000, shares=(0.5, 0.5), cuped=False):
    """2% of users buy, for log-normal amounts. With `cuped`, what they spent before foretells both."""
    visitors = rng.multinomial(rng.poisson(daily, days), shares)
    cells = _cells(*visitors.shape)
    regulars = rng.binomial(visitors, 0.025 if cuped else 0).ravel()
    others = rng.binomial(visitors.ravel() - regulars, 0.005 if cuped else 0.02)
    cell = np.concatenate([np.repeat(np.arange(visitors.size), group) for group in (regulars, others)])
    taste, regular = rng.lognormal(3, 1, len(cell)), np.arange(len(cell)) < regulars.sum()
    value = taste * np.where(regular, rng.random(len(cell)) < 0.6, 1)
    earlier = regular * taste * rng.lognormal(0, 0.3, len(cell))
    zeros, rows = np.zeros(visitors.size), np.concatenate([np.arange(visitors.size), cell])
    users = np.concatenate([visitors.ravel() - regulars - others, np.ones(len(cell))])
    table = Frequencies(*(part[rows] for part in cells), np.append(zeros, value), np.append(zeros, earlier), users)
    metric = Metric("revenue", Kind.VALUE, covariate="earlier" if cuped else None, per_user=True, by_exposure=True)
    counts = Counts(*cells, visitors.ravel() * 1.0, zeros, zeros, zeros)
    return Facts("simulated", Calendar.DATE, [MetricFacts(metric, counts, table)], State())


class Replay(NamedTuple):
    """One entry for each experiment: did it happen on any day?"""

    any_verdict: np.ndarray
    better: np.ndarray
    invalid: np.ndarray
    missed: np.ndarray  # the interval left out the true lift


def replay(make, experiments, seed, *, true_lift=0.0, **settings):
    rng, project, rows = np.random.default_rng(seed), Settings.model_validate({"defaults": settings}), []
    for start in range(0, experiments, 250):
        studies = [prepare(make(rng), project) for _ in range(min(250, experiments - start))]
        for figures in verdicts(studies):
            better, worse, invalid = (
                (figures["verdict"] == VERDICTS.index(kind)).any()
                for kind in (Verdict.BETTER, Verdict.WORSE, Verdict.INVALID)
            )
            missed = ((figures["lift_low"] > true_lift) | (figures["lift_high"] < true_lift)).any()
            rows.append((better or worse, better, invalid, missed))
    return Replay(*np.array(rows).T)


def series(rng, *, after=0.05, correlation=0.0, days=56):
    """2,000 visitors a day at 5%, then `after` from the middle day, with weekday swings of 20% and noise of 10%."""
    noise = rng.normal(0, 0.1, days)
    for day in range(1, days):
        noise[day] = correlation * noise[day - 1] + (1 - correlation**2) ** 0.5 * noise[day]
    rate = np.where(np.arange(days) < days // 2, 0.05, after) * WEEKDAYS[np.arange(days) % 7] * np.exp(noise)
    visitors = rng.poisson(2000, (days, 1))
    return visitors, rng.binomial(visitors, rate[:, None])


def main_change(visitors, conversions):
    return find_changes(prepare(counted(visitors, conversions), Settings()))[0]
