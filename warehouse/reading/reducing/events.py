"""What each row of a per-user table or an events table adds to each metric."""

import re
from typing import NamedTuple

from liftwatch.errors import MISSPELT, Mistake, near_miss, quoted, setting
from liftwatch.model.facts import Kind, Metric
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.roles import Roles, wanted_metrics
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.numbers import number, yes_no
from liftwatch.warehouse.sql import literal

MOST_UNNAMED = 20  # events that become metrics of their own, once `primary` picks one


class Measure(NamedTuple):
    metric: Metric
    value: str  # SQL for what one row adds
    per: str = "0"
    covariate: str = "0"  # read from the assignments
    event: str | None = None  # the only event that adds anything


def row_measures(stage: Stage, roles: Roles) -> list[Measure]:
    table, measures = roles.table, []

    def amount(column: int | None, kind: Kind) -> str:
        if column is None:
            return "0"
        return yes_no(stage, table, column) if kind is Kind.RATE else number(stage, table, column, "value")

    for name, role, column, per, covariate in roles.readings:
        kind = Kind.RATE if role == "conversions" else Kind.VALUE
        per_name, covariate_name = (None if index is None else table.header[index] for index in (per, covariate))
        metric = Metric(name, kind, per_name, covariate_name)
        measures.append(Measure(metric, amount(column, kind), amount(per, kind), amount(covariate, kind)))
    return measures


def event_roles(stage: Stage, table: Table) -> Roles:
    columns, roles = stage.source.columns, Roles(table)
    # The names given for the assignments serve here too, where the events table has them.
    shared = {
        role: name for role in ("user", "date", "experiment") if (name := getattr(columns, role)) and table.find(name)
    }
    named = shared | {role: name for role, name in (("event", columns.event), ("date", columns.event_time)) if name}
    roles.columns = {role: roles.claim(name, role) for role, name in named.items()}
    for role in ("user", "date", "event", "experiment"):
        roles.settle(role, named.get(role))
    for role, option in (("user", "user"), ("date", "event_time"), ("event", "event")):
        if role not in roles.columns:
            raise Mistake(
                f"{table.label}: no column is clearly the event's {role}. Name it with {setting(option)}. "
                f"The columns are {quoted(table.header)}."
            )
    return roles


def event_measures(stage: Stage, events: Roles, assignments: Roles) -> list[Measure]:
    """A metric names an event, or a column of the events table. `name` in the SQL is the event's, in lower case."""
    table, settings, columns = events.table, stage.settings, stage.source.columns
    wanted = [metric for metric in wanted_metrics(columns, settings, None) if not assignments.table.find(metric[2])]
    if not wanted and not assignments.readings:
        wanted = _unnamed_metrics(stage, events)
    measures = []
    for name, role, target in wanted:
        own = settings.metric(name)
        if role == "value" and not table.find(target):  # it may be nested, as "properties.revenue"
            target = next((nested for nested in table.header if folded(nested).endswith(f".{folded(target)}")), target)
        is_column = role == "value" and bool(table.find(target))
        event = own.event or (None if is_column or (role == "value" and target == "value") else target)
        value, covariate = "1", own.covariate or (columns.covariate if role == "value" and not own.per else None)
        if role == "value":
            column = (
                events.claim(target, "value")
                if is_column
                else Roles(table, taken=set(events.columns.values())).guess("value")
            )
            if column is None:
                raise Mistake(
                    f'{table.label}: no column is clearly the value of "{name}". Name it with {setting("value")}.'
                )
            value, event = number(stage, table, column, "value"), _valued_event(events, column, name, event)
        per = "0"
        if own.per:
            per = (
                number(stage, table, events.claim(own.per, "per"), "value")
                if table.find(own.per)
                else f"({is_event(own.per)})::double"
            )
        measures.append(
            Measure(
                Metric(name, Kind.VALUE if role == "value" else Kind.RATE, own.per, covariate),
                f"if({is_event(event)}, {value}, 0)" if event else value,
                per,
                number(stage, assignments.table, assignments.claim(covariate, "covariate"), "value")
                if covariate
                else "0",
                event,
            )
        )
    return measures


def _valued_event(events: Roles, column: int, metric: str, event: str | None) -> str | None:
    """Carts and purchases may both carry an amount, and adding them up means nothing."""
    sample = events.table.sample
    valued = {
        folded(name)
        for name, cell in zip(sample[events.columns["event"]], sample[column], strict=True)
        if re.search("[1-9]", cell)
    }
    if event is None and len(valued) > 1:
        raise Mistake(
            f'{events.table.label}: the events {quoted(sorted(valued))} all have values. Say whose make up "{metric}": '
            f'give the event\'s name as {setting("value")}, or set `event` under [metrics.NAME] ("*" for all).'
        )
    return None if event == "*" else event


def is_event(name: str) -> str:
    return f"name = lower({literal(' '.join(name.split()))})"


def require_known_event(stage: Stage, tables: list[Roles], event: str) -> None:
    """An event may not have happened yet, but a near miss of one that has is a misspelling."""
    names = {folded(name): name for events in tables for name in _event_names(stage, events)}
    if folded(event) not in names:
        if hint := near_miss(event, names.values(), MISSPELT):
            raise Mistake(f'{tables[0].table.label}: no event is named "{event}". {hint}')
        stage.notes.append(f'No event is named "{event}" yet, only {quoted(names.values()) or "none at all"}.')


def _event_names(stage: Stage, events: Roles) -> list[str]:
    labels = f"select distinct {cells.label(events.table, events.columns['event'])} as label from {events.table.sql}"
    query = f"select min(label) from ({labels}) where label is not null group by lower(label) order by 1 limit 1000"
    return [name for (name,) in stage.connection.execute(query).fetchall()]


def _unnamed_metrics(stage: Stage, events: Roles) -> list[tuple[str, str, str]]:
    table, names = events.table, _event_names(stage, events)
    primaries = {folded(plan.primary) for plan in stage.settings.plans if plan.primary}
    if len(names) > (MOST_UNNAMED if primaries else 1):
        raise Mistake(
            f"{table.label}: the events are {quoted(names)}. Name those that count with "
            f"{setting('conversions')}, the primary one first."
        )
    value = Roles(table, taken=set(events.columns.values())).guess("value")
    values = [] if value is None else [(table.header[value], "value", table.header[value])]
    return [(name, "conversions", name) for name in names] + values
