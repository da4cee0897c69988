"""The resampled figures, for each experiment's last day."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from liftwatch.analysis.daily import FrequencyTable, cuped_slope
from liftwatch.analysis.distributions import Resampled, describe, resample_table
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.study import Study
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind
from liftwatch.model.findings import Distribution
from liftwatch.model.report import Estimate
from liftwatch.stats.approximate import pooled_rate
from liftwatch.stats.arrays import Sample, lift, quiet
from liftwatch.stats.intervals import wilson_interval
from liftwatch.stats.posterior import Z_95, Beta
from liftwatch.stats.resampling import generator, percentile_interval, resample_rates, simulated_p


@dataclass(frozen=True)
class Bootstrap:
    """For one panel."""

    figures: dict[str, Array]
    histograms: dict[int, tuple[Array, Array]] = field(default_factory=dict)  # by variant, for everyone
    estimates: list[Estimate] = field(default_factory=list)
    distributions: list[Distribution] = field(default_factory=list)


def bootstraps(studies: Sequence[Study]) -> list[Bootstrap]:
    return [_bootstrap(study, panel) for study in studies for panel in study.panels]


@quiet
def _bootstrap(study: Study, panel: Panel) -> Bootstrap:
    p, low, high = np.full((3, *panel.usable.shape), np.nan)
    found = Bootstrap({"p_simulated": p, "bootstrap_low": low, "bootstrap_high": high})
    day = None if study.facts.calendar is Calendar.NONE else int(study.periods[-1])
    seed = (study.facts.name, panel.metric.name, day)
    for segment, label in enumerate(panel.daily.segments):
        arms = _resampled_arms(study, panel, segment, (*seed, label))
        for index in np.flatnonzero(panel.usable[segment, -1]):
            cell = (segment, -1, index)
            variant, control = panel.variant.at(cell), panel.control.at(cell)
            if panel.metric.kind is Kind.RATE:
                draws, null = _rate_draws(variant, control, (*seed, label, study.arms.names[panel.variants[index]]))
            elif arms and not panel.changes:  # a pooled table can't be resampled within periods
                other = arms[panel.controls[cell]].comparable if panel.controls[cell] >= 0 else control.mean
                draws = (arms[panel.variants[index]].comparable, other)
                null = draws[0] - draws[1] - (variant.mean - control.mean)
            else:
                continue
            p[cell] = simulated_p(null, float(variant.mean - control.mean))
            if control.mean != 0:
                lifts = lift(*draws)
                low[cell], high[cell] = percentile_interval(lifts)
                if segment == 0 and np.isfinite(high[cell] - low[cell]) and high[cell] > low[cell]:
                    found.histograms[int(index)] = _histogram(lifts, low[cell], high[cell])
        if segment == 0 and arms:
            estimates, distributions = describe(study, panel, arms)
            found.estimates.extend(estimates)
            found.distributions.extend(distributions)
    if panel.daily.tables is None:
        found.estimates.extend(_arm_estimates(study, panel, seed))
    return found


def _rate_draws(variant: Sample, control: Sample, seed: tuple[object, ...]) -> tuple[tuple[Array, Array], Array]:
    """The two arms resampled, and their difference simulated as if they were alike."""
    rng, sizes, common = (
        generator(*seed),
        (float(variant.size), float(control.size)),
        float(pooled_rate(variant, control)),
    )
    alike = resample_rates(sizes, (common, common), rng)
    return resample_rates(sizes, (float(variant.mean), float(control.mean)), rng), alike[0] - alike[1]


def _resampled_arms(study: Study, panel: Panel, segment: int, seed: tuple[object, ...]) -> dict[int, Resampled]:
    if panel.daily.tables is None:
        return {}
    tables: dict[int, FrequencyTable] = {
        arm: table for arm in range(len(study.arms.names)) if (table := panel.daily.tables.get((segment, arm)))
    }
    slope = cuped_slope(panel.daily, segment)
    return {
        arm: resample_table(
            table, panel.metric, slope, panel.arms.mean[segment, -1, arm], generator(*seed, study.arms.names[arm])
        )
        for arm, table in tables.items()
    }


def _histogram(draws: Array, low: float, high: float, bins: int = 32) -> tuple[Array, Array]:
    start, width = low - (high - low) / 3, (high - low) * 5 / 3 / bins
    places = np.clip(np.nan_to_num((draws - start) / width, nan=-1) + 1, 0, bins + 1).astype(np.intp)
    return np.bincount(places, minlength=bins + 2)[1:-1], start + width * np.arange(bins + 1)


def _arm_estimates(study: Study, panel: Panel, seed: tuple[object, ...]) -> list[Estimate]:
    arms, metric, estimates = panel.totals.at((0, -1)), panel.metric.name, []
    if panel.metric.kind is Kind.RATE:
        wilson, posterior = np.array(wilson_interval(arms, Z_95)), Beta.after(arms)
        credible = np.array(posterior.credible_interval())
    for arm, name in enumerate(study.arms.names):
        size, mean, variance = (float(figure) for figure in arms.at(arm))
        if panel.metric.kind is not Kind.RATE:
            reach = Z_95 * np.sqrt(np.divide(variance, size))
            estimates.append(Estimate(metric, name, "mean", mean, mean - reach, mean + reach))
        elif 0 <= mean <= 1:
            interval = percentile_interval(resample_rates((size, np.inf), (mean, 0), generator(*seed, name))[0])
            # At 0% or 100% every resample is the same, so the score interval stands in.
            estimates.append(
                Estimate(metric, name, "rate", mean, *(wilson[:, arm] if np.isnan(interval[0]) else interval))
            )
            estimates.append(Estimate(metric, name, "posterior_rate", posterior.mean[arm], *credible[:, arm]))
    return estimates
