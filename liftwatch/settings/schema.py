"""Every setting, once. The options of `report` and the keywords of `analyze` are made from these."""

from functools import cached_property
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from liftwatch.settings.values import (
    Address,
    Addresses,
    Cap,
    Cron,
    Name,
    Names,
    Number,
    Period,
    Periods,
    Steps,
    WebAddress,
    Weights,
    Zone,
    folded,
)

EVERY_METRIC = "*"


def _optional(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Columns(Section):
    variant: Name | None = _optional("Column with the arm.")
    visitors: Name | None = _optional("Column with the count of visitors.")
    conversions: Names = _optional("Column with conversions: a count, or yes/no for each user. One metric each.", ())
    date: Name | None = _optional("Column with the date, time, year or day number.")
    experiment: Name | None = _optional("Column with the experiment's name.")
    metric: Name | None = _optional("Column with the metric's name, in a long table.")
    segment: Names = _optional("Column to break the results down by.", ())
    user: Name | None = _optional("Column with the user's id.")
    value: Names = _optional("Column with an amount for each user, such as revenue. One metric each.", ())
    mean: Name | None = _optional("Column with the mean of an amount, beside visitors and variance.")
    variance: Name | None = _optional("Column with the sample variance of that amount.")
    count: Names = _optional("Column with events in each period, with no denominator.", ())
    covariate: Name | None = _optional("Column measured before the experiment, for CUPED on value metrics.")
    event: Name | None = _optional("Column of the events table with the event's name.")
    event_time: Name | None = _optional("Column of the events table with the event's time.")


class Source(Section):
    path: Names = _optional("Files or globs.", ())
    url: str | None = _optional("An SQLAlchemy URL, or duckdb:///FILE.")
    query: str | None = _optional("SQL that gives the rows. Files are the table `data`.")
    events: Names = _optional("Files of events to join to the assignments; for a database, a query.", ())
    columns: Columns = Columns.model_construct()
    where: str | None = _optional("Keep only the rows that meet this SQL condition.")
    cumulative: bool | None = _optional("The counts are running totals.")
    date_format: str | None = _optional("How dates are written, such as %d/%m/%Y.")
    year: int | None = _optional("The year of the first date, where dates have none.", ge=1000, le=9998)
    decimal: Literal[".", ","] | None = _optional("The decimal mark, where the file leaves it in doubt.")
    encoding: str | None = _optional("The text encoding, where the file leaves it in doubt.")
    sheet: Names = _optional("Read only this sheet of a workbook, or this list in a JSON file.", ())
    fill_down: Names = _optional("Column in which a blank stands for the label above it, as in a pivot table.", ())
    add_files: bool = _optional("Add up files, sheets, tables or rows that cover the same days.", False)
    timeout: float = _optional("Seconds that a database query may take.", 600, gt=0)


class MetricSettings(Section):
    conversions: Name | None = _optional("The column, or event, that this metric counts.")
    value: Name | None = _optional("The column that this metric averages.")
    event: Name | None = _optional("The event whose values this metric adds up.")
    per: Name | None = _optional("A denominator other than visitors.")
    covariate: Name | None = _optional("This metric's own column for CUPED.")
    lower_is_better: bool | None = _optional("A fall in this metric is good, as for refunds or errors.")
    lag_days: int | None = _optional("Days that conversions take to arrive.", ge=0, le=3650)
    window_days: int | None = _optional("Count only what a user does within this many days.", ge=1, le=3650)
    cap: Cap | None = _optional("Cap each user's value at a pooled percentile (p99) or an amount.")


class ExperimentSettings(Section):
    control: Name | None = _optional('The control arm, or "none" to rank the arms.')
    hypothesis: str | None = _optional("What the experiment is meant to show.")
    owner: str | None = _optional("Who runs it. With an address, they get their own digest.")
    start: Period | None = _optional("Leave out earlier days.")
    end: Period | None = _optional("Leave out later days.")
    exclude_dates: Periods = _optional("Leave out this day.", ())
    planned_days: int | None = _optional("The planned length; 28 if not set.", ge=1, le=3650)
    alpha: Number = _optional("The accepted chance of a false verdict.", 0.05, ge=1e-6, le=0.5)
    weights: Weights | None = _optional('The planned split, such as A=9,B=1, or "none" for no check.')
    primary: Name | None = _optional("The metric that decides; the first if not set.")
    guardrails: Names = _optional("A metric that must not get worse. A fall is worse, unless lower is better.", ())
    min_effect: Number | None = _optional("The smallest lift worth having, such as 0.02.", gt=0)
    baseline: Number | None = _optional("A historical rate to compare the primary metric with.", gt=0)
    launch: Period | None = _optional("Compare one arm before and from this day.")
    funnel: Steps = _optional("Metrics that are steps, in order, such as cart,checkout,purchase.", ())
    goal: Number | None = _optional("Conversions wanted in a period; gives the visitors needed.", gt=0)
    above: Number | None = _optional("Gives the chance that a day's rate, or a value, is above this.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.baseline is not None and self.launch is not None:
            raise ValueError("set `baseline` or `launch`, not both")
        if self.start and self.end and type(self.start) is type(self.end) and self.end < self.start:  # type: ignore[operator]
            raise ValueError("`end` is before `start`")
        if len(self.funnel) == 1:
            raise ValueError("a `funnel` needs two steps or more")
        return self


class Email(Section):
    to: Addresses = _optional("Who gets the digest.", ())
    sender: Address = _optional("Who it is from.", "liftwatch@localhost", alias="from")
    smtp: str | None = _optional("smtp://user:password@host:587 or smtps://; without it, mail goes to outbox/.")
    only_changes: bool = _optional("Send nothing on quiet days.", False)


class Settings(Section):
    timezone: Zone = _optional("The zone in which days begin and end.", "UTC")
    schedule: Cron = _optional("When `schedule` runs the daily flow.", "0 7 * * *")
    site_url: WebAddress | None = _optional("Where the site is served, for links in the digest.")
    notify: Names = _optional("Apprise URLs that get the headlines.", ())
    sources: dict[str, Source] = {}
    metrics: dict[str, MetricSettings] = {}
    defaults: ExperimentSettings = ExperimentSettings.model_construct()
    experiments: dict[str, ExperimentSettings] = {}
    email: Email = Email.model_construct()

    def experiment(self, name: str) -> ExperimentSettings:
        return _overlaid(self.defaults, self.experiments.get(name))

    def metric(self, name: str) -> MetricSettings:
        return _overlaid(self.metrics.get(EVERY_METRIC, MetricSettings()), self._metrics.get(folded(name)))

    @property
    def plans(self) -> list[ExperimentSettings]:
        return [self.defaults, *self.experiments.values()]

    @cached_property
    def _metrics(self) -> dict[str, MetricSettings]:
        return {folded(name): metric for name, metric in self.metrics.items()}


SomeSection = TypeVar("SomeSection", bound=Section)


def _overlaid(general: SomeSection, own: SomeSection | None) -> SomeSection:
    return general.model_copy(update={key: getattr(own, key) for key in own.model_fields_set}) if own else general
