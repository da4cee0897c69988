"""The exact posterior of one change in a series: a sum over cut points, at even prior odds of a change."""

from typing import NamedTuple

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, quiet


class Switch(NamedTuple):
    log_odds: float  # that there was a change
    when: Array  # the probability, given a change, that each period is the first after it
    trend_fits: bool  # a steady trend explains the series about as well

    @property
    def probability(self) -> float:
        return float(special.expit(self.log_odds))

    def period_at(self, share: float) -> int:
        return int(np.searchsorted(self.when.cumsum(), share))


@quiet
def levels(switch: Switch, totals: Array, sizes: Array) -> tuple[float, float]:
    """The level before and after, averaged over the cut points."""
    total, size = totals.cumsum()[:-1], sizes.cumsum()[:-1]
    before, after = total / size, (totals.sum() - total) / (sizes.sum() - size)
    return float(np.nansum(switch.when[1:] * before)), float(np.nansum(switch.when[1:] * after))


def poisson_switch(counts: Array, exposure: Array, *, noise: float = 1.0) -> Switch:
    """Poisson counts, with uniform priors on the two rates. Raftery and Akman (1986), Biometrika 73.

    The odds of any change need a proper prior, so they use an exponential one with the series' own mean.
    `noise` is the variance as a multiple of Poisson's, and divides the information in each period.
    """
    events, time = counts.cumsum() / noise, exposure.cumsum() / noise
    weak = time[-1] / max(events[-1], 1e-9)

    def evidence(seen: Array, over: Array, prior: float) -> Array:
        return np.asarray(special.gammaln(seen + 1) - (seen + 1) * np.log(over + prior))

    uniform, proper = (
        evidence(events[:-1], time[:-1], prior) + evidence(events[-1] - events[:-1], time[-1] - time[:-1], prior)
        for prior in (0, weak)
    )
    odds = _switch(proper + np.log(weak) - evidence(events[-1], time[-1], weak), -np.inf)
    return odds._replace(when=_switch(uniform, -np.inf).when)


@quiet
def noisy_poisson_switch(counts: Array, times: Array, weekdays: Array) -> Switch:
    """The Poisson model, allowing for weekdays and for whatever noise the best step leaves."""
    exposure = (np.bincount(weekdays, counts + 0.5) / np.bincount(weekdays))[weekdays]
    exposure /= exposure.mean()
    after = (np.arange(len(counts)) >= poisson_switch(counts, exposure).when.argmax()).astype(int)
    fitted = exposure * ((np.bincount(after, counts) + 0.5) / np.bincount(after, exposure))[after]
    residuals = (counts - fitted) / np.sqrt(fitted)
    freedom = max(len(counts) - len(np.unique(weekdays)) - 2, 1)
    noise = max(float(residuals @ residuals) / freedom, 1.0)
    noise = noise * _persistence(residuals) if special.chdtrc(freedom, noise * freedom) < 0.05 else 1.0
    switch = poisson_switch(counts, exposure, noise=noise)
    smooth = step_switch(np.sqrt(counts + 3 / 8), np.full(len(counts), 0.25), times, weekdays)  # Anscombe's transform
    # Noise that was estimated from few periods is itself in doubt, which only the regression allows for.
    log_odds = min(switch.log_odds, smooth.log_odds) if noise > 1 else switch.log_odds
    return Switch(log_odds, switch.when, smooth.trend_fits)


@quiet
def step_switch(values: Array, sampling_variance: Array, times: Array, weekdays: Array) -> Switch:
    """A step in a regression with weekday terms and unknown noise, under Zellner's (1986) g-prior.

    Periods weigh by their size, and the noise is never taken to be less than sampling alone gives.
    """
    jitter = np.median(np.abs(np.diff(values))) ** 2 / 0.91  # a variance that the step can't inflate
    # Noise may grow as periods get smaller, or be the same for all. The data chooses.
    by_size, alike = sampling_variance, sampling_variance + max(jitter - np.median(sampling_variance), 0)
    fits = [_regression(values, 1 / variance, sampling_variance, times, weekdays) for variance in (by_size, alike)]
    return max(fits, key=lambda fit: fit[0])[1]


def _regression(
    values: Array, weight: Array, sampling_variance: Array, times: Array, weekdays: Array
) -> tuple[float, Switch]:
    """The log evidence for these weights, and the step under them."""
    size = len(values)
    group_weight = np.bincount(weekdays, weight) + 1e-300

    def without_weekdays(series: Array) -> Array:
        return np.asarray(series - (np.bincount(weekdays, weight * series) / group_weight)[weekdays])

    residual, trend = without_weekdays(values), without_weekdays(times - times[0])
    total, freedom = weight @ residual**2, size - len(np.unique(weekdays))
    before = ((weekdays[:, None] == np.arange(len(group_weight))) * weight[:, None]).cumsum(axis=0)[:-1]
    by_step = (weight * residual).cumsum()[:-1] ** 2 / (before * (1 - before / group_weight)).sum(axis=1)
    by_trend = (weight @ (residual * trend)) ** 2 / (weight @ trend**2)
    explained = np.clip(np.nan_to_num(np.append(by_step, by_trend)), 0, total) * size / (size + 1)
    unknown_noise = -freedom / 2 * np.log1p(-explained / max(total, 1e-300))
    sampling_only = explained / 2 * np.mean(1 / (weight * sampling_variance))
    log_factors = np.minimum(unknown_noise, sampling_only) - np.log(size + 1) / 2
    no_change = (np.log(weight).sum() - np.log(group_weight[group_weight > 1e-300]).sum() - freedom * np.log(total)) / 2
    return float(no_change + unknown_noise.max()), _switch(log_factors[:-1], log_factors[-1])


def _switch(log_factors: Array, trend_log_factor: float) -> Switch:
    total = np.logaddexp.reduce(log_factors)
    log_odds = float(total - np.log(len(log_factors)))
    return Switch(log_odds, np.append(0, np.exp(log_factors - total)), bool(trend_log_factor > log_odds - 1))


def _persistence(residuals: Array) -> float:
    """How much a correlation from one period to the next adds to the variance of a mean."""
    correlation = min(float(residuals[1:] @ residuals[:-1] / (residuals @ residuals)), 0.9)
    return (1 + correlation) / (1 - correlation) if correlation > 2 / len(residuals) ** 0.5 else 1.0
