"""Chart geometry. Positions are percentages, so a chart fills any width while its text keeps its size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, isfinite, log10
from typing import NamedTuple

import numpy as np

from liftwatch.model.facts import Array
from liftwatch.model.news import Summary
from liftwatch.model.report import Comparison

MOST_POINTS = 1200


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def over(cls, *values: Array | float, margin: float = 0.0) -> "Axis":
        known = np.concatenate([np.ravel(value) for value in values])
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        room = (high - low) * margin if high > low else abs(low) * 0.1 or 1.0
        return cls(low - room if low < 0 or low >= room else 0.0, high + room)

    def place(self, value: Array | float) -> Array:
        return np.asarray((value - self.low) * (100 / (self.high - self.low)))

    def ticks(self, words: Callable[[float], str], *, most: int = 5) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / most
        step = next(size for factor in (1, 2, 5, 10, 20) if (size := factor * 10 ** floor(log10(rough))) >= rough)
        values = (index * step for index in range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1))
        return [(round((value - self.low) * 100 / (self.high - self.low), 1), words(value)) for value in values]


@dataclass
class Chart:
    title: str
    description: str  # for screen readers
    x: Axis
    y: Axis
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    shapes: list[tuple[str, str]] = field(default_factory=list)  # a CSS class, and a path on a 1000 by 1000 square
    markers: list[tuple[float, str]] = field(default_factory=list)  # labelled vertical lines
    legend: list[tuple[str, str]] = field(default_factory=list)

    def line(self, x: Array, y: Array, style: str, label: str = "") -> None:
        self._add(f"line {style}", self._path(x, y), label)

    def area(self, x: Array, low: Array, high: Array, style: str, label: str = "") -> None:
        self._add(f"area {style}", self._path(np.concatenate([x, x[::-1]]), np.concatenate([high, low[::-1]])), label)

    def under(self, x: Array, y: Array, style: str, label: str) -> None:
        """A line, shaded down to the axis."""
        path = self._path(x, y)
        self._add(f"area {style}", f"{10 * self.x.place(x[0]):.0f} 1000 {path}V1000", "")
        self._add(f"line {style}", path, label)

    def bars(self, heights: Array, edges: Array, style: str, label: str = "") -> None:
        self._add(
            f"area {style}",
            self._path(np.repeat(edges, 2), np.concatenate([[self.y.low], np.repeat(heights, 2), [self.y.low]])),
            label,
        )

    def dots(self, x: Array, y: Array, style: str, label: str = "") -> None:
        self._add(f"dots {style}", self._path(x, y, "M%d %dh0"), label)

    def level(self, y: float, style: str, label: str = "") -> None:
        self._add(f"line {style}", f"M0 {1000 - 10 * self.y.place(y):.0f}H1000", label)

    def marker(self, x: float, label: str) -> None:
        if isfinite(x) and self.x.low <= x <= self.x.high:
            self.markers.append((round(float(self.x.place(x)), 1), label))

    def _add(self, style: str, path: str, label: str) -> None:
        self.shapes.append((style, path if path.startswith("M") or not path else f"M{path}"))
        self.legend += [(style, label)] if label else []

    def _path(self, x: Array, y: Array, point: str = "%d %d ") -> str:
        points = np.empty((len(x), 2))
        points[:, 0], points[:, 1] = 10 * self.x.place(x), 1000 - 10 * self.y.place(y)
        # Far enough outside to be clipped out of sight, and no further.
        points = points[~np.isnan(points[:, 1])].clip(-3000, 4000)[:: len(x) // (2 * MOST_POINTS) + 1]
        return (point * len(points)) % tuple(points.ravel().tolist())


class Bar(NamedTuple):
    """A lift and its interval on a line whose middle is no change."""

    start: float
    width: float
    point: float
    tone: str


def lift_bar(one: Comparison | Summary, reach: float, lower_is_better: bool) -> Bar | None:
    if one.lift is None or not isfinite(one.lift):
        return None
    low, high = (
        end if end is not None and isfinite(end) else side * reach
        for end, side in ((one.lift_low, -1), (one.lift_high, 1))
    )
    start, point, end = (round(50 + 48 * max(-1, min(1, value / reach)), 1) for value in (low, one.lift, high))
    tone = "unsure" if low <= 0 <= high else "good" if (low > 0) != lower_is_better else "bad"
    return Bar(start, round(end - start, 1), point, tone)


def common_reach(lifts: Sequence[Comparison | Summary]) -> float:
    """The lift at the ends of a scale that these bars share."""
    ends = [
        abs(end)
        for one in lifts
        for end in (one.lift_low, one.lift, one.lift_high)
        if end is not None and isfinite(end)
    ]
    return min(max(ends, default=0) * 1.1, 3) or 1


def share_done(elapsed: int, planned: int) -> int:
    return min(max(100 * elapsed // planned, 0), 100)
