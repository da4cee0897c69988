"""An experiment as the warehouse holds it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from numpy.typing import NDArray

from liftwatch.model.calendar import Calendar

Array = NDArray[Any]
EVERYONE = ""  # the segment that is all visitors
ONLY_ARM = "all"  # the variant of a series that names none


class Kind(StrEnum):
    RATE = "rate"
    VALUE = "value"
    COUNT = "count"
    OVERLAP = "overlap"  # users who reached both of two funnel steps


class Metric(NamedTuple):
    name: str
    kind: Kind
    per: str | None = None
    covariate: str | None = None
    cumulative: bool | None = None  # None: the source didn't say
    per_user: bool = False
    by_exposure: bool = False  # conversions are dated by the user's first exposure
    window: int = 0  # days from a user's exposure to the period in which they count


class Counts(NamedTuple):
    """One row for each segment, variant and period. NaN is a blank cell."""

    segment: Array
    variant: Array
    period: Array
    visitors: Array
    total: Array  # conversions, or the sum of values
    per: Array
    squares: Array


class Frequencies(NamedTuple):
    """How many users came to have each value in each period; negative when they moved on from it."""

    segment: Array
    variant: Array
    period: Array
    value: Array
    partner: Array  # the denominator, or the covariate
    users: Array


class MetricFacts(NamedTuple):
    metric: Metric
    counts: Counts
    frequencies: Frequencies | None = None


class Inventory(NamedTuple):
    """Enough about an experiment to tell its state, and whether its results are out of date."""

    name: str
    calendar: Calendar
    first_loaded: int
    first_period: int
    last_period: int
    step: int  # the usual gap between periods
    window: int  # its metrics' longest
    digest: int


class State(NamedTuple):
    """All that the analysis knows of the report day."""

    stale: bool = False
    ended: bool = False
    one_look: bool = False  # the final verdict is a single test at full alpha


class PastVerdict(NamedTuple):
    variant: str
    verdict: str
    period: int


@dataclass(frozen=True)
class Facts:
    name: str
    calendar: Calendar
    metrics: list[MetricFacts]
    state: State
    crossovers: int | None = None  # users left out for being in two arms; None without user ids
    past_verdicts: tuple[PastVerdict, ...] = ()


def overlap_name(step: str, next_step: str) -> str:
    return f"{step} & {next_step}"
