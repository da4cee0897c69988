"""Which column has which role, and so which metrics a table holds."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from liftwatch.errors import Mistake, quoted, setting, suggestion
from liftwatch.settings import Columns, Settings
from liftwatch.settings.schema import EVERY_METRIC
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.names import USUAL_NAMES, words
from liftwatch.warehouse.reading.table import Table

MEASURES = ("conversions", "value", "count", "mean")
DATE_LIKE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,4}([./-])\d\d?\1\d{2,4}")


class Reading(NamedTuple):
    """One metric, and the columns that it is read from."""

    name: str
    role: str  # one of MEASURES
    column: int
    per: int | None = None
    covariate: int | None = None


@dataclass
class Roles:
    table: Table
    columns: dict[str, int] = field(default_factory=dict)
    segments: list[int] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    taken: set[int] = field(default_factory=set)

    @property
    def per_user(self) -> bool:
        return "visitors" not in self.columns and not any(reading.role == "count" for reading in self.readings)

    def claim(self, name: str, option: str) -> int:
        found = self.table.find(name)
        if len(found) != 1:
            fault = (
                "two columns have that name. Rename one."
                if found
                else f"there is no such column. {suggestion(name, filter(None, self.table.header))}"
            )
            raise Mistake(f'{self.table.label}: {setting(option)} is "{name}", but {fault}')
        self.taken.add(found[0])
        return found[0]

    def guess(self, role: str, *, own_name_only: bool = False) -> int | None:
        free = {
            index: words(name).removeprefix("sum of ").replace(" ", "")
            for index, name in enumerate(self.table.header)
            if index not in self.taken
        }
        usual = [name.replace(" ", "") for name in USUAL_NAMES[role]]
        for names in (usual[:1], [] if own_name_only else usual):
            if len(found := [index for index, name in free.items() if name in names]) > 1:
                raise Mistake(
                    f"{self.table.label}: {quoted(self.table.header[index] for index in found)} could each be "
                    f"the {role}. Choose with {setting(role)}."
                )
            if found:
                self.taken.add(found[0])
                return found[0]
        return None

    def settle(self, role: str, named: str | None, *, own_name_only: bool = False) -> None:
        if named is None and (found := self.guess(role, own_name_only=own_name_only)) is not None:
            self.columns[role] = found

    def describe(self) -> str:
        header = self.table.header
        pairs = [
            *self.columns.items(),
            *(("segment", column) for column in self.segments),
            *((one.role, one.column) for one in self.readings),
        ]
        return ", ".join(f'{role} "{header[column]}"' for role, column in dict.fromkeys(pairs))


def named_columns(columns: Columns, settings: Settings) -> list[str]:
    given = [*dict(columns).values(), *(plan.funnel for plan in settings.plans)]
    given += [(metric.conversions, metric.value, metric.per) for metric in settings.metrics.values()]
    return [name for names in given for name in (names if isinstance(names, tuple) else [names]) if name]


def find_roles(table: Table, columns: Columns, settings: Settings, *, has_events: bool = False) -> Roles:
    """With events, a metric that is not a column here is left for the events table."""
    roles = Roles(table)
    for role in ("variant", "visitors", "date", "experiment", "metric", "user", "variance"):
        name = getattr(columns, role)
        if name is not None and (folded(name) != "none" or table.find(name)):
            roles.columns[role] = roles.claim(name, role)
    roles.segments = [roles.claim(name, "segment") for name in columns.segment]
    wanted = [
        (name, role, column)
        for name, role, column in wanted_metrics(columns, settings, table)
        if not has_events or table.find(column)
    ]
    readings = [Reading(name, role, roles.claim(column, role)) for name, role, column in wanted]
    roles.taken |= {index for name in named_columns(columns, settings) for index in table.find(name)}

    for role in ("variant", "experiment", "metric", "user", "date"):
        roles.settle(role, getattr(columns, role))
    if not any(reading.role == "count" for reading in readings):
        # Beside a user id, "sessions" or "views" is something about that user.
        roles.settle("visitors", columns.visitors, own_name_only="user" in roles.columns or bool(columns.value))
    if not columns.segment and (segment := roles.guess("segment")) is not None:
        roles.segments = [segment]
    if not has_events and not any(getattr(columns, role) for role in MEASURES):
        readings = _guessed(roles, strict=not readings) + readings
    if any(reading.role == "mean" for reading in readings):
        roles.settle("variance", columns.variance)
    roles.readings = [_completed(roles, reading, columns, settings) for reading in readings]
    if "date" not in roles.columns and columns.date is None and not roles.per_user:
        _date_by_its_cells(roles)
    if not has_events:
        _require_a_metric(roles, columns)
    return roles


def wanted_metrics(columns: Columns, settings: Settings, table: Table | None) -> list[tuple[str, str, str]]:
    """(name, role, column) for each metric named. Those in [metrics] and funnels count if the table has them."""
    listed = [(name, role, name) for role in ("conversions", "value", "count") for name in getattr(columns, role)]
    listed += [(columns.mean, "mean", columns.mean)] if columns.mean else []
    defined = [
        (name, role, column)
        for name, metric in settings.metrics.items()
        for role, column in (("conversions", metric.conversions), ("value", metric.value or (metric.event and "value")))
        if column and name != EVERY_METRIC
    ]
    # A funnel's last step is what it is for, so it comes first.
    steps = [(step, "conversions", step) for plan in settings.plans for step in (*plan.funnel[-1:], *plan.funnel[:-1])]
    optional = [metric for metric in defined + steps if table is None or table.find(metric[2])]
    renamed = {(role, folded(column)): (name, role, column) for name, role, column in reversed(defined)}
    metrics: dict[str, tuple[str, str, str]] = {}
    for name, role, column in [
        renamed.get((role, folded(column)), (name, role, column)) for name, role, column in listed
    ] + optional:
        metrics.setdefault(folded(name), (name, role, column))
    return list(metrics.values())


def _guessed(roles: Roles, *, strict: bool) -> list[Reading]:
    """Beside metrics that the settings define, only a column named as its role is added."""
    counted = "visitors" in roles.columns
    found = []
    for role in ("conversions", "mean") if counted else ("conversions", "value", "count"):
        if (column := roles.guess(role, own_name_only=not strict)) is not None:
            heading = roles.table.header[column]
            found.append(Reading(role if words(heading) == role else heading, role, column))
    return found if counted or len(found) < 2 else [reading for reading in found if reading.role != "count"]


def _completed(roles: Roles, reading: Reading, columns: Columns, settings: Settings) -> Reading:
    own = settings.metric(reading.name)
    covariate = own.covariate or (columns.covariate if reading.role == "value" and not own.per else None)
    if covariate and (reading.role != "value" or own.per):
        raise Mistake(
            f'"{reading.name}": {setting("covariate")} works on a {setting("value")} for each user, with no `per`.'
        )
    return reading._replace(
        per=roles.claim(own.per, "per") if own.per else None,
        covariate=roles.claim(covariate, "covariate") if covariate else None,
    )


def _date_by_its_cells(roles: Roles) -> None:
    """Daily counts taken for one total would get a verdict that is not safe to read daily."""
    table = roles.table
    keys = list(
        zip(
            *(
                table.sample[roles.columns[role]]
                for role in ("experiment", "variant", "metric")
                if role in roles.columns
            ),
            strict=True,
        )
    )
    if len(set(keys)) == len(keys) > 0:
        return
    free = [index for index in range(len(table.header)) if index not in roles.taken]
    dated = [
        index
        for index in free
        if sum(bool(DATE_LIKE.fullmatch(cell.strip())) for cell in table.sample[index][:10])
        > min(len(table.sample[index]), 10) / 2
    ]
    dated = dated or [index for index in free if {"date", "day"} & set(words(table.header[index]).split()[-1:])]
    if len(dated) > 1:
        raise Mistake(
            f"{table.label}: {quoted(table.header[index] for index in dated)} could each be the date. "
            f'Choose with {setting("date")}, or give "none".'
        )
    if dated:
        roles.columns["date"] = dated[0]


def _require_a_metric(roles: Roles, columns: Columns) -> None:
    label, kinds = roles.table.label, {reading.role for reading in roles.readings}
    if not kinds:
        raise Mistake(
            f"{label}: no column is clearly the conversions. Name one with {setting('conversions')}, "
            f"or an amount with --value. The columns are {quoted(filter(None, roles.table.header), 25)}."
        )
    if "metric" in roles.columns and roles.per_user:
        raise Mistake(
            f"{label}: rows for each user need a column for each metric, not a column of metric names. Reshape them "
            f'with {setting("query")}, or keep one metric with --where and set {setting("metric")} to "none".'
        )
    if "mean" in kinds and not {"visitors", "variance"} <= roles.columns.keys():
        raise Mistake(f"{label}: a mean needs {setting('visitors')} and {setting('variance')} beside it.")
    if "value" in kinds and not roles.per_user:
        raise Mistake(
            f"{label}: a sum of values doesn't say how much users differ. Give a row for each user, "
            f"or {setting('mean')} and --variance."
        )
    if kinds > {"count"} and "visitors" not in roles.columns:
        raise Mistake(f"{label}: beside a count, other metrics need {setting('visitors')}.")
    if columns.covariate and not any(reading.covariate is not None for reading in roles.readings):
        raise Mistake(
            f"{label}: {setting('covariate')} works on a {setting('value')} for each user. "
            "A yes/no column can be named as one."
        )
