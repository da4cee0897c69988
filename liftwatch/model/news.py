"""What the index and the digest are made from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from liftwatch.model.report import DECISIONS, Problem

RECENT = timedelta(14)  # for this long, an experiment that has ended still calls for a decision


class Summary(NamedTuple):
    """An experiment in one line. It is stored, so that the index needs no analysis."""

    name: str
    status: str
    action: str | None
    winner: str | None
    headline: str
    figures: str
    owner: str | None
    metric: str
    lift: float | None
    lift_low: float | None
    lift_high: float | None
    lower_is_better: bool
    progress: str
    last_date: str  # for sorting; empty without dates
    last_words: str
    warnings: int
    changes: list[tuple[str, int, int, str]]  # (topic, earliest period, latest period, sentence)

    def is_long_over(self, today: date) -> bool:
        return self.status == "ended" and "" < self.last_date < str(today - RECENT)


def wins_first(decided: Iterable[Summary]) -> list[Summary]:
    return sorted(decided, key=lambda one: DECISIONS.index(one.action))


class Entry(NamedTuple):
    """One line of the log of what became news. An edition is all that one run added."""

    edition: int
    experiment: str
    topic: str
    value: str
    quiet: bool  # from a backfill, so news to nobody


class Item(NamedTuple):
    summary: Summary
    text: str


class Programme(NamedTuple):
    finished: int
    won: int
    usual_lift: float | None  # the median among winners, in the good direction
    agreements: list[tuple[str, str, float, int]]  # two metrics, Kendall's tau-b, experiments


@dataclass
class Digest:
    day: date
    problems: list[Problem] = field(default_factory=list)
    corrections: list[Item] = field(default_factory=list)
    decisions: list[Summary] = field(default_factory=list)
    changes: list[Item] = field(default_factory=list)
    broken: list[Summary] = field(default_factory=list)
    stale: list[Summary] = field(default_factory=list)
    standing: list[Summary] = field(default_factory=list)  # decided earlier, and still getting data
    running: list[Summary] = field(default_factory=list)
    history: list[Summary] = field(default_factory=list)  # new to the reader, but long over
    quiet: bool = False

    @property
    def empty(self) -> bool:
        return self.quiet and not (self.problems or self.broken or self.stale or self.standing or self.running)
