"""What the analysis found about one experiment. A figure that doesn't exist is NaN."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import nan
from typing import Literal, NamedTuple

from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Metric, State
from liftwatch.model.findings import Change, DayFit, Distribution, FunnelStep, Traffic
from liftwatch.settings import ExperimentSettings


class Design(StrEnum):
    CONTROL = "control"
    RANKING = "ranking"  # each arm against the best of the others
    BASELINE = "baseline"
    LAUNCH = "launch"
    SERIES = "series"  # nothing to compare

    @property
    def randomised(self) -> bool:
        return self in (Design.CONTROL, Design.RANKING)


class Verdict(StrEnum):
    KEEP_RUNNING = "keep_running"
    INCONCLUSIVE = "inconclusive"
    BETTER = "better"
    WORSE = "worse"
    INVALID = "invalid"


class Action(StrEnum):
    SHIP = "ship"
    STOP = "stop"
    WAIT = "wait"
    NO_DIFFERENCE = "no_difference"
    FIX_DATA = "fix_data"


DECISIONS = (Action.SHIP, Action.STOP, Action.NO_DIFFERENCE)
Role = Literal["primary", "guardrail", "supporting"]


class Check(NamedTuple):
    check: str
    outcome: Literal["pass", "warn", "fail"]
    detail: str


class Estimate(NamedTuple):
    metric: str
    variant: str | None
    statistic: str
    value: float
    low: float = nan
    high: float = nan


class Arm(NamedTuple):
    name: str
    visitors: float
    conversions: float
    mean: float
    # Like for like with the other arms: within periods if the split changed, and adjusted by CUPED.
    size: float
    comparable_mean: float
    variance: float
    prob_best: float


@dataclass(frozen=True)
class Comparison:
    """One variant against its control, on the last day."""

    segment: str
    variant: str
    control: str | None
    visitors: float
    mean: float
    control_mean: float
    lift: float
    lift_low: float
    lift_high: float
    p_exact: float
    p_approx: float
    p_simulated: float
    bootstrap_low: float
    bootstrap_high: float
    prob_better: float
    prob_best: float
    credible_low: float
    credible_high: float
    expected_loss: float
    shrunk_lift: float
    z: float  # above 0 is good
    boundary: float
    verdict: Verdict
    decided_on: int | None
    withdrawn: str | None = None  # why an earlier verdict no longer stands
    lifts: Array | None = None  # the lift and its interval on each day: shape (3, days)
    resampled: tuple[Array, Array] | None = None  # a histogram of the bootstrap's lifts

    @property
    def weakened(self) -> bool:
        return self.verdict in (Verdict.BETTER, Verdict.WORSE) and self.z * self.z < self.boundary * self.boundary


@dataclass(frozen=True)
class MetricReport:
    metric: Metric
    role: Role
    lower_is_better: bool
    arms: list[Arm]
    comparisons: list[Comparison]
    segments: list[Comparison]
    differing: list[tuple[str, str]]  # (segment column, variant) for which the test of interaction fired
    daily_sizes: Array  # shape (days, arms)
    daily_totals: Array
    cap: float = nan
    traffic_saved: float = nan  # by CUPED
    distributions: list[Distribution] = field(default_factory=list)

    def best_case(self, comparison: Comparison) -> float:
        """The largest improvement that the interval allows."""
        return -comparison.lift_low if self.lower_is_better else comparison.lift_high

    def arm(self, name: str) -> Arm:
        return next(arm for arm in self.arms if arm.name == name)


@dataclass(frozen=True)
class Decision:
    action: Action | None  # None for a series
    lead: Comparison | None = None  # the comparison that the headline is about
    runner_up: str | None = None
    beats_runner_up: bool = False
    harms: tuple[tuple[str, str], ...] = ()  # (variant, guardrail)
    days_left: int = 0


@dataclass(frozen=True)
class Report:
    name: str
    settings: ExperimentSettings
    design: Design
    calendar: Calendar
    state: State
    periods: Array
    elapsed: int
    planned_days: int
    step: int  # the days that one row covers
    split_changes: list[tuple[int, int]]  # (the period, the days left out from it)
    decision: Decision
    metrics: list[MetricReport]  # the primary one first
    checks: list[Check]
    estimates: list[Estimate]
    changes: list[Change]
    traffic: list[Traffic]
    day_fits: list[DayFit]
    funnel: list[FunnelStep]
    results: dict[str, Array]  # this experiment's rows of the `results` table

    def metric(self, name: str) -> Metric:
        return next(own.metric for own in self.metrics if own.metric.name == name)

    @property
    def unit(self) -> str:
        """What one row covers."""
        return {1: self.calendar.unit, 7: "week"}.get(self.step, "period")

    @property
    def status(self) -> str:
        if self.state.ended or self.state.stale:
            return "ended" if self.state.ended else "stale"
        return "decided" if self.decision.action in DECISIONS else "running"

    @property
    def winner(self) -> str | None:
        lead = self.decision.lead
        return lead.variant if lead and self.decision.action is Action.SHIP else None


class Outcome(NamedTuple):
    """What a sound, ended experiment measured, for the priors of later ones."""

    experiment: str
    metric: str
    variant: str
    log_lift: float
    variance: float
    last_period: float  # NaN without dates


class Problem(NamedTuple):
    """A source or experiment that couldn't be used, or that has no data."""

    name: str
    detail: str
    failed: bool = True

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"
