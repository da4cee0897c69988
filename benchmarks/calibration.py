"""How often the product is wrong, on simulated experiments: python -m benchmarks.calibration [EXPERIMENTS]"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.simulate import FIRST_DAY, WEEKDAYS, main_change, ramp, rates, replay, revenue, series
from liftwatch.analysis.plan import plan
from liftwatch.model.calendar import date_of
from liftwatch.stats.power import fixed_sample_size

LIFTS = (0.02, 0.05, 0.1, 0.2)


class Figure(NamedTuple):
    name: str
    happened: np.ndarray
    least: float = 0.0
    most: float = 1.0

    @property
    def met(self):
        """Within sampling error: a true share on the target would be this far off one time in a thousand."""
        count, trials = self.happened.sum(), len(self.happened)
        return stats.binom.ppf(0.001, trials, self.least) <= count <= stats.binom.ppf(0.999, trials, self.most)

    def __str__(self):
        bounds = [f"at least {self.least:.0%}"] * (self.least > 0) + [f"at most {100 * self.most:g}%"] * (self.most < 1)
        return (
            f"{self.name} {self.happened.mean():.{2 if self.most < 0.01 else 1}%} "
            f"({' and '.join(bounds)}){'' if self.met else ' MISSED'}"
        )


def no_effect(make, experiments, seed, any_verdict=0.05, better=0.025, **settings):
    found = replay(make, experiments, seed, **settings)
    figures = [
        Figure("any verdict", found.any_verdict, most=any_verdict),
        Figure("`better`", found.better, most=better),
    ]
    return [figure for figure in figures if figure.most < 1]


def coverage(make, lift, experiments, seed):
    return [
        Figure(
            "covered on all days",
            ~replay(partial(make, lift=lift), experiments, seed, true_lift=lift).missed,
            least=0.95,
        )
    ]


def split_check(make, least, most, experiments, seed):
    return [Figure("ever invalid", replay(make, experiments, seed).invalid, least, most)]


def power(daily, lift, least, most, experiments, seed, days=28):
    found = replay(partial(rates, daily=daily, lift=lift, days=days), experiments, seed, planned_days=days)
    return [Figure("power", found.better, least, most)]


def one_test(lift):
    return float(fixed_sample_size(0.05, np.array(0.05 * (1 + lift)), alpha=0.05, power=0.8))


def as_planned(lift, days, experiments, seed):
    needs = plan(0.05, lift, None, days, arms=2, alpha=0.05, power=0.8)
    return power(needs.visitors_per_day, lift, 0.77, 0.83, experiments, seed, days)


def switchpoint(after, correlation, least, most, experiments, seed):
    rng = np.random.default_rng(seed)
    changes = [main_change(*series(rng, after=after, correlation=correlation)) for _ in range(experiments)]
    exact = after == 0.08
    found = [change.clear and (not exact or abs(change.period - FIRST_DAY - 28) <= 1) for change in changes]
    return [
        Figure("found within a day" if exact else "found" if least else "false alarms", np.array(found), least, most)
    ]


def switchpoint_read_daily(experiments, seed):
    rng = np.random.default_rng(seed)
    made = (series(rng) for _ in range(experiments))
    alarms = [
        any(main_change(visitors[:day], conversions[:day]).clear for day in range(14, 57))
        for visitors, conversions in made
    ]
    return [Figure("ever alarms", np.array(alarms), most=0.05)]


def _ramp_in_mid_day(rng):
    before, after = np.sort(rng.choice([0.01, 0.05, 0.1, 0.2, 0.25, 0.3, 0.5], 2, replace=False))
    return rates(rng, days=56, shares=ramp(56, rng.integers(1, 20), before, after, rng.random()))


_falling = np.where(np.arange(28) < 7, 0.06, 0.05)
_one_arm = partial(rates, shares=(1.0,), noise=0.1)
_weekly = 0.05 * WEEKDAYS[np.arange(42) % 7]
_unrandomised = partial(no_effect, any_verdict=0.06, better=1)
_launch = date_of(FIRST_DAY + 14)
SCENARIOS: dict[str, Callable] = {
    "No effect, even split": partial(no_effect, rates),
    "No effect, 30 visitors a day at 1%": partial(no_effect, partial(rates, daily=30, rate=0.01)),
    "No effect, 95/5 split at 1%": partial(no_effect, partial(rates, daily=400, rate=0.01, shares=(0.95, 0.05))),
    "No effect, 5 arms": partial(no_effect, partial(rates, shares=(0.2,) * 5)),
    "No effect, 5 arms ranked": partial(no_effect, partial(rates, shares=(0.2,) * 5), control="none"),
    "No effect, traffic decaying 15% a day": partial(no_effect, partial(rates, daily=10_000 * 0.85 ** np.arange(28))),
    "No effect, conversions up to 6 days late": partial(no_effect, partial(rates, late=6)),
    "No effect, a ramp under a moving rate": partial(no_effect, partial(rates, shares=ramp(28, 7), rate=_falling)),
    "No effect, a ramp with late conversions": partial(
        no_effect, partial(rates, shares=ramp(28, 7), rate=_falling, late=6)
    ),
    "No effect, 120 days": partial(no_effect, partial(rates, days=120)),
    "No effect, 4 times the binomial variance": partial(
        no_effect, partial(rates, repeats=4), any_verdict=1, better=0.05
    ),
    "No effect against a baseline, 10% noise": partial(_unrandomised, _one_arm, baseline=0.05),
    "The same with weekday swings of 20%": partial(_unrandomised, partial(_one_arm, rate=_weekly[:28]), baseline=0.05),
    "No effect of a launch, 10% noise": partial(_unrandomised, partial(_one_arm, days=42), launch=_launch),
    "The same launch with weekday swings of 20%": partial(
        _unrandomised, partial(_one_arm, days=42, rate=_weekly), launch=_launch
    ),
    "No effect on skewed revenue, even split": partial(no_effect, revenue),
    "No effect on skewed revenue, 90/10": partial(no_effect, partial(revenue, shares=(0.9, 0.1))),
    "No effect on skewed revenue with CUPED, even split": partial(no_effect, partial(revenue, cuped=True)),
    "No effect on skewed revenue with CUPED, 90/10": partial(
        no_effect, partial(revenue, cuped=True, shares=(0.9, 0.1))
    ),
    **{
        f"Lift of {lift:.0%}, with 1.12 times one test's traffic": partial(
            power, 1.12 * 2 * one_test(lift) / 28, lift, 0.8, 1
        )
        for lift in LIFTS
    },
    "The interval, for a lift of 10%": partial(coverage, rates, 0.1),
    "The interval, for a lift of 50% at 30 visitors a day": partial(coverage, partial(rates, daily=30), 0.5),
    "Split check, 56 looks, sound": partial(split_check, partial(rates, days=56), 0, 0.002),
    "Split check, 56 looks, ramps at any time of day": partial(split_check, _ramp_in_mid_day, 0, 0.002),
    "Split check, 48/52 for 14 days": partial(split_check, partial(rates, days=14, shares=(0.48, 0.52)), 0.95, 1),
    "`plan` for a lift of 10% in 28 days": partial(as_planned, 0.1, 28),
    "`plan` for a lift of 30% in 10 days": partial(as_planned, 0.3, 10),
    "Switchpoint, no change": partial(switchpoint, 0.05, 0, 0, 0.02),
    "Switchpoint, no change, noise correlated 0.5": partial(switchpoint, 0.05, 0.5, 0, 0.06),
    "Switchpoint, 5% to 8%": partial(switchpoint, 0.08, 0, 0.95, 1),
    "Switchpoint, 5% to 6%": partial(switchpoint, 0.06, 0, 0.75, 1),
    "Switchpoint, no change, read daily": switchpoint_read_daily,
}


def measure(name, experiments):
    return SCENARIOS[name](experiments, list(name.encode()))


def growthbook_wins(daily, lift, experiments, seed):
    """Its sequential test as shipped, with the tuning parameter at 5,000."""
    rng, alpha = np.random.default_rng(seed), 0.05
    visitors = round(daily / 2) * np.arange(1, 29)
    control, variant = (
        rng.binomial(round(daily / 2), rate, (experiments, 28)).cumsum(axis=1) / visitors
        for rate in (0.05, 0.05 * (1 + lift))
    )
    error = np.sqrt((variant * (1 - variant) / control**2 + variant**2 * (1 - control) / control**3) / visitors)
    m = 2 * visitors * (-2 * np.log(alpha) + np.log(1 - 2 * np.log(alpha))) / 5000 + 1
    return (variant / control - 1 > error * np.sqrt(2 * m / (m - 1) * np.log(np.sqrt(m) / alpha))).any(axis=1)


def traffic_for_power(lift, experiments):
    """As a multiple of one final test's: where a probit line through three simulated powers reaches 80%."""

    def crossing(wins, multiples):
        probits = [
            stats.norm.ppf(
                wins(
                    multiple * 2 * one_test(lift) / 28, lift, experiments, [int(100 * multiple), int(100 * lift)]
                ).mean()
            )
            for multiple in multiples
        ]
        slope, intercept = np.polyfit(np.sqrt(multiples), probits, 1)
        return ((stats.norm.ppf(0.8) - intercept) / slope) ** 2

    ours = crossing(lambda daily, lift, *run: power(daily, lift, 0, 1, *run)[0].happened, [0.95, 1.1, 1.25])
    return f"| {lift:.0%} | {ours:.2f} | {crossing(growthbook_wins, [1.7, 2.2, 2.7]):.2f} |"


def main(experiments):
    missed = False
    with ProcessPoolExecutor() as pool:
        print(f"| Scenario, {experiments:,} experiments each | Measured (target) |\n|---|---|")
        for name, figures in zip(
            SCENARIOS, pool.map(partial(measure, experiments=experiments), SCENARIOS), strict=True
        ):
            print(f"| {name} | {'; '.join(map(str, figures))} |", flush=True)
            missed |= not all(figure.met for figure in figures)
        print("\n| Lift on a 5% rate | Liftwatch | GrowthBook's sequential test |\n|---|---|---|")
        print(*pool.map(partial(traffic_for_power, experiments=experiments), LIFTS), sep="\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 4000))
