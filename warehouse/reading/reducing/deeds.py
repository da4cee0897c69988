"""What each person did after their exposure: for a rate, the first day; for a value, the sum on each day."""

from collections.abc import Mapping
from typing import NamedTuple

from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Kind, Metric
from liftwatch.warehouse.reading.layout.rows import Rows
from liftwatch.warehouse.reading.reducing.events import Measure, is_event
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.complaints import complaint
from liftwatch.warehouse.reading.values.dates import local, period_sql
from liftwatch.warehouse.sql import listed, literal


class Deeds(NamedTuple):
    """Rows with an `id`, a `moment`, and for the metric at each index what they add to it: y and, for its `per`, x."""

    sql: str
    indices: list[int]
    names_experiment: bool = True
    exposure: str = "people.moment"  # these two on the same clock
    moment: str = "deed.moment"
    day: str = "deed.period"


def from_events(stage: Stage, rows: Rows, measures: Mapping[int, Measure], assignments: Rows, typed_ids: bool) -> Deeds:
    table, columns, zone = rows.table, rows.roles.columns, stage.settings.timezone
    selected = [f"{user_id(stage, rows, typed_ids)} as id", f"{rows.moment.sql} as moment"]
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
    sql = f"select {listed(selected)} from ({named}) where {wanted}"
    return Deeds(sql, list(measures), names_experiment, exposure, moment, period_sql("deed.moment", rows.moment, zone))


def stage_deeds(stage: Stage, sources: list[Deeds], metrics: list[Metric], calendar: Calendar) -> None:
    """One pass over the events."""
    firsts, sums = [], []
    for index, metric in enumerate(metrics):
        if metric.kind is Kind.RATE:
            firsts += [f"{side}{index}" for side in "yx"[: 1 + bool(metric.per)]]
        else:
            sums += [f"y{index}", f"x{index}"]
    reduced = [f"min(day) filter ({column} <> 0) as {column}" for column in firsts]
    reduced += [f"coalesce(fsum({column}), 0) as {column}" for column in sums]
    stage.connection.execute(f"""
        create table deeds as
        select person, if({" or ".join(f"{column} <> 0" for column in sums) or "false"}, day, null) as value_day,
            {listed(reduced)}
        from ({" union all by name ".join(_after_exposure(stage, deeds, metrics, calendar) for deeds in sources)})
        group by person, 2;
        drop table rows
    """)


def _after_exposure(stage: Stage, deeds: Deeds, metrics: list[Metric], calendar: Calendar) -> str:
    def counts(window: int) -> str:
        """A window runs its course even past the experiment's `end`."""
        length = f"to_days({window})" if calendar is Calendar.DATE else window
        return (
            f"{deeds.moment} < {deeds.exposure} + {length}"
            if window
            else within_dates(stage, "people.experiment", "day", calendar)
        )

    columns = {f"{side}{index}": counts(metrics[index].window) for index in deeds.indices for side in "yx"}
    return f"""
        select people.rowid as person, {deeds.day} as day,
               {listed(f"if({test}, coalesce(deed.{column}, 0), 0) as {column}" for column, test in columns.items())}
        from ({deeds.sql}) as deed
        join people on deed.id = people.id {"and deed.experiment = people.experiment" * deeds.names_experiment}
        where {deeds.moment} >= {deeds.exposure} and ({" or ".join(f"deed.{column} <> 0" for column in columns)})
    """


def user_id(stage: Stage, rows: Rows, typed: bool) -> str:
    """Hashes join faster than text. An event with no user matches nobody."""
    if "user" not in rows.roles.columns:
        return "null::bigint"
    table, column = rows.table, rows.roles.columns["user"]
    cell = table.text(column)
    # A spreadsheet or a frame may have written the id 17 as 17.0.
    clean = (
        f"if({cell} >= '0' and not contains({cell}, ' ') and not ends_with({cell}, '.0'), {cell}, "
        f"nullif(regexp_replace(tidy({cell}), '^(\\d+)\\.0$', '\\1'), ''))"
    )
    if "event" in rows.roles.columns:
        return f"c{column}" if typed else f"hash({clean})"
    missing = complaint(
        stage, table, column, "leaves the row without a user. Fill it in, or leave such rows out with `where`."
    )
    return f"coalesce(c{column}, {missing})" if typed else f"hash(coalesce({clean}, {missing}))"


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
