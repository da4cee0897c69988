"""Tests of how visitors are split between arms. Arms lie along the last axis."""

import numpy as np
from scipy import special

from liftwatch.stats.arrays import Array, quiet

# Dirichlet alternatives, from a slight mismatch to a gross one, and the prior weight of each.
CONCENTRATIONS, MIXTURE = np.array([1000.0, 30.0, 2.0]), np.array([0.6, 0.2, 0.2])
LOOK_BACK = 28
SMALLEST_CHANGE = 0.1  # of an arm's share, relative


@quiet
def chi_square_p(visitors: Array, shares: Array) -> Array:
    """One look. Pearson (1900), Philosophical Magazine 50, 157-175."""
    expected = visitors.sum(axis=-1, keepdims=True) * shares
    return np.asarray(special.chdtrc(shares.shape[-1] - 1, ((visitors - expected) ** 2 / expected).sum(axis=-1)))


def anytime_p(visitors: Array, shares: Array) -> Array:
    """One over a Bayes factor, so it may be read daily. Lindon and Malek (2022), NeurIPS 35."""
    seen, prior = visitors[..., None, :], CONCENTRATIONS[:, None] * shares[..., None, :]
    mixed = (special.gammaln(prior + seen) - special.gammaln(prior)).sum(axis=-1)
    mixed += special.gammaln(CONCENTRATIONS) - special.gammaln(CONCENTRATIONS + seen.sum(axis=-1))
    log_factor = np.logaddexp.reduce(mixed + np.log(MIXTURE), axis=-1) - (visitors * np.log(shares)).sum(axis=-1)
    return np.asarray(np.exp(-np.maximum(log_factor, 0)))


@quiet
def split_changes(daily: Array) -> list[tuple[int, int]]:
    """Each change as (its first day, the day it became evident), found without looking ahead."""
    running = np.pad(daily.cumsum(axis=0), ((1, 0), (0, 0)))
    threshold = special.chdtri(daily.shape[1] - 1, 1e-6) / 2
    changes: list[tuple[int, int]] = []
    start, today = 0, 1
    while today < len(daily):
        days = np.arange(today, min(today + LOOK_BACK, len(daily)))
        cuts = np.maximum(days[:, None] - np.arange(LOOK_BACK), start)
        before, after = running[cuts] - running[start], running[days + 1, None] - running[cuts]
        gain = _log_likelihood(before) + _log_likelihood(after) - _log_likelihood(before[:, :1] + after[:, :1])
        old, new = (part / part.sum(axis=-1, keepdims=True) for part in (before, after))
        gain = np.where((np.abs(new - old) > SMALLEST_CHANGE * np.maximum(old, new)).any(axis=-1), gain, 0)
        evident = np.flatnonzero(gain.max(axis=1) > threshold)
        if len(evident):
            start, today = int(cuts[evident[0], gain[evident[0]].argmax()]), int(days[evident[0]])
            changes.append((start, today))
        else:
            today += LOOK_BACK
    return changes


def _log_likelihood(visitors: Array) -> Array:
    return np.asarray(special.entr(visitors.sum(axis=-1)) - special.entr(visitors).sum(axis=-1))
