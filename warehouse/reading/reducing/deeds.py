"""What each person did after their exposure: for a rate, the first day; for a value, the sum on each day."""

from collections.abc import Mapping
from typing import NamedTuple

from liftwatch.errors import counted
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Kind, Metric
from liftwatch.warehouse.reading.layout.rows import Rows
from liftwatch.warehouse.reading.reducing.events import Measure, is_event
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.dates import local, period_sql, precision
from liftwatch.warehouse.reading.values.user_ids import user_id
from liftwatch.warehouse.sql import listed, literal

# In place of a person, why a row doesn't count.
STRANGER, EARLY, COPY = -1, -2, -3
LEFT_OUT = {
    STRANGER: "of users in no variant",
    EARLY: "from before exposure",
    COPY: "that another file has too",
}


class Deeds(NamedTuple):
    """Rows with an `id`, a `moment`, and for the metric at each index what they add to it: y and, for its `per`, x."""

    sql: str
    indices: list[int]
    names_experiment: bool = True
    exposure: str = "people.moment"  # these two on the same clock
    moment: str = "deed.moment"
    day: str = "deed.period"
    file: str | None = None  # of rows that are not events


def from_events(stage: Stage, rows: Rows, measures: Mapping[int, Measure], assignments: Rows, typed_ids: bool) -> Deeds:
    table, columns, zone = rows.table, rows.roles.columns, stage.settings.timezone
    selected = [f"{user_id(stage, rows.roles, typed_ids)} as id", f"{rows.moment.sql} as moment"]
    selected += [f"{one.value} as y{index}, {one.per} as x{index}" for index, one in measures.items()]
    if names_experiment := "experiment" in columns and "experiment" in assignments.roles.columns:
        selected.append(f"{cells.label(table, columns['experiment'])} as experiment")
    wanted = " or ".join(
        is_event(one.event) if one.event and not one.metric.per else "true" for one in measures.values()
    )
    named = f"select *, {cells.label(table, columns['event'], lower=True)} as name from {rows.sql}"
    exposure, moment = "people.moment", "deed.moment"
    if assignments.moment.utc != rows.moment.utc or not rows.moment.timed:
        exposure = local(exposure, zone) if assignments.moment.utc else exposure
        moment = local(moment, zone) if rows.moment.utc else moment
    if not rows.moment.timed:  # an event with only a date may be later that day
        exposure = f"{exposure}::date::timestamp"
    elif unit := precision(table, columns["date"]):
        exposure = f"date_trunc('{unit}', {exposure})"
    sql = f"select {listed(selected)} from ({named}) where {wanted}"
    return Deeds(sql, list(measures), names_experiment, exposure, moment, period_sql("deed.moment", rows.moment, zone))


def stage_deeds(stage: Stage, sources: list[Deeds], metrics: list[Metric], calendar: Calendar, files: int) -> bool:
    """One pass over the events. Returns whether any belongs to one of the people."""
    firsts, sums = [], []
    for index, metric in enumerate(metrics):
        if metric.kind is Kind.RATE:
            firsts += [f"{side}{index}" for side in "yx"[: 1 + bool(metric.per)]]
        else:
            sums += [f"y{index}", f"x{index}"]
    reduced = [f"min(day) filter ({column} <> 0) as {column}" for column in firsts]
    reduced += [f"coalesce(fsum({column}), 0) as {column}" for column in sums]
    rows = " union all by name ".join(
        _after_exposure(stage, deeds, number, metrics, calendar) for number, deeds in enumerate(sources)
    )
    if sums and files > 1 and calendar is not Calendar.NONE and not stage.source.add_files:  # exports may overlap
        first_file = f"min(file) over (partition by person, moment, {listed(firsts + sums)})"
        rows = f"select * replace (if(person < 0 or file = {first_file}, person, {COPY}) as person) from ({rows})"
    stage.connection.execute(f"""
        create table deeds as
        select person, if({" or ".join(f"{column} <> 0" for column in sums) or "false"}, day, null) as value_day,
               count(*) as rows, {listed(reduced)}
        from ({rows}) group by person, 2;
        drop table rows
    """)
    found = dict(stage.connection.execute("select least(person, 0), sum(rows) from deeds group by all").fetchall())
    stage.notes += [f"Left out {counted(rows, 'event')} {LEFT_OUT[why]}." for why, rows in sorted(found.items()) if why]
    return set(found) != {STRANGER}


def _after_exposure(stage: Stage, deeds: Deeds, number: int, metrics: list[Metric], calendar: Calendar) -> str:
    def counts(window: int) -> str:
        """A window runs its course even past the experiment's `end`."""
        length = f"to_days({window})" if calendar is Calendar.DATE else window
        return (
            f"{deeds.moment} < {deeds.exposure} + {length}"
            if window
            else within_dates(stage, "people.experiment", "day", calendar)
        )

    columns = {f"{side}{index}": counts(metrics[index].window) for index in deeds.indices for side in "yx"}
    person = f"case when people.id is null then {STRANGER} when {deeds.moment} < {deeds.exposure} then {EARLY}"
    return f"""
        select {person} else people.rowid end as person, {deeds.day} as day, deed.moment,
               {deeds.file or number} as file,
               {listed(f"if({test}, coalesce(deed.{column}, 0), 0) as {column}" for column, test in columns.items())}
        from ({deeds.sql}) as deed {"left" * (not deeds.file)} join people
        on deed.id = people.id {"and deed.experiment = people.experiment" * deeds.names_experiment}
        where {" or ".join(f"deed.{column} <> 0" for column in columns)}
    """


def within_dates(stage: Stage, experiment: str, period: str, calendar: Calendar) -> str:
    """An experiment's dates are applied before users are counted, so that nobody converts who was never a visitor."""

    def allowed(name: str | None) -> str:
        plan = stage.settings.defaults if name is None else stage.settings.experiment(name)
        tests = [f"{period} <> {period_of(day)}" for day in plan.exclude_dates]
        tests += [
            f"{period} {sign} {period_of(day)}"
            for sign, day in ((">=", plan.start), ("<=", plan.end))
            if day is not None and isinstance(day, int) == (calendar is not Calendar.DATE)
        ]
        return " and ".join([*tests, f"{period} <= {stage.today}" if calendar is Calendar.DATE else "true"])

    cases = "".join(
        f" when {experiment} = {literal(name)} then {allowed(name)}"
        for name in stage.settings.experiments
        if allowed(name) != allowed(None)
    )
    return f"(case{cases} else {allowed(None)} end)" if cases else f"({allowed(None)})"
