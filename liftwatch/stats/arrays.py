"""The types and small numerical tools that the methods share."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Method = TypeVar("Method", bound=Callable[..., Any])
SMALLEST_P = 1e-300


class Interval(NamedTuple):
    low: Array
    high: Array

    def union(self, other: "Interval") -> "Interval":
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


class Sample(NamedTuple):
    """Arms as the methods see them. A fixed baseline is a sample of infinite size."""

    size: Array
    mean: Array
    variance: Array  # of one visitor

    @classmethod
    def of_counts(cls, conversions: Any, visitors: Any) -> "Sample":
        size = np.asarray(visitors, dtype=float)
        rate = np.asarray(conversions) / np.where(size > 0, size, np.nan)
        return cls(size, rate, rate * (1 - rate))

    @property
    def conversions(self) -> Array:
        return np.asarray(self.size * self.mean)

    @property
    def squared_error(self) -> Array:
        return np.asarray(self.variance / self.size)

    def at(self, index: Any) -> "Sample":
        return Sample(self.size[index], self.mean[index], self.variance[index])


def quiet(method: Method) -> Method:
    """Let 0/0 be NaN without a warning."""
    return np.errstate(divide="ignore", invalid="ignore", over="ignore")(method)


def bisect(is_past: Callable[[Array], Array], low: Array, high: Array, *, steps: int) -> Array:
    """The point between `low` and `high` at which `is_past` turns true, for every element at once."""
    middle, reach = (low + high) / 2, (high - low) / 2
    for _ in range(steps):
        reach = reach / 2
        middle = middle + np.where(is_past(middle), -reach, reach)
    return np.asarray(middle)


def normal_density(z: Array) -> Array:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi))


@quiet
def lift(mean: Any, control_mean: Any) -> Array:
    """Relative change, with the sign of the difference even when the control's mean is negative."""
    return np.asarray(np.subtract(mean, control_mean) / np.abs(control_mean))


@quiet
def log_ratio(variant: Sample, control: Sample) -> tuple[Array, Array]:
    """The log of the ratio of means, and its variance by the delta method."""
    variance = variant.squared_error / variant.mean**2 + control.squared_error / control.mean**2
    return np.log(variant.mean / control.mean), variance
