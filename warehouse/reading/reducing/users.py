"""Reduces per-user rows and events to the staged `counts` and `frequencies`. User ids go no further.

rows -> people (one each, from first exposure) -> deeds (what each did after it) -> counts by day
"""

from typing import NamedTuple

from liftwatch.errors import Mistake, counted, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Metric
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.layout.rows import Rows, labels
from liftwatch.warehouse.reading.reducing.deeds import Deeds, from_events, stage_deeds, within_dates
from liftwatch.warehouse.reading.reducing.events import Measure, event_measures, require_known_event, row_measures
from liftwatch.warehouse.reading.reducing.tallies import tally
from liftwatch.warehouse.reading.roles import wanted_metrics
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.values.dates import period_sql
from liftwatch.warehouse.reading.values.user_ids import require_alike, user_id
from liftwatch.warehouse.sql import listed, one


class Reduced(NamedTuple):
    metrics: list[Metric]
    crossovers: dict[str, int] | None
    follows_users: bool


def stage_users(stage: Stage, tables: list[Rows], events: list[Rows], segments: list[str], *, one_arm: bool) -> Reduced:
    first, connection, calendar = tables[0], stage.connection, tables[0].moment.calendar
    has_ids = "user" in first.roles.columns
    if events and not (has_ids and calendar is Calendar.DATE):
        raise Mistake(
            f"{first.table.label}: to join events, the assignments need {setting('user')} and {setting('date')}."
        )
    in_events = [event_measures(stage, rows.roles, first.roles) for rows in events]
    own = row_measures(stage, first.roles)
    measures = own + (in_events[0] if events else [])
    metrics = [
        metric._replace(per_user=True, window=stage.settings.metric(metric.name).window_days or 0)
        for metric, *_ in measures
    ]
    if calendar is Calendar.NONE and any(metric.window for metric in metrics):
        raise Mistake(
            f"{first.table.label}: {setting('window_days')} needs the time of each row. Name it with {setting('date')}."
        )
    if not measures:
        return Reduced([], None, follows_users=True)

    typed_ids = has_ids and all("INT" in rows.table.types[rows.roles.columns["user"]] for rows in (*tables, *events))
    for file, rows in enumerate(tables):
        selected = [
            labels(stage, rows, one_arm=one_arm),
            f"{user_id(stage, rows.roles, typed_ids)} as id",
            f"{rows.moment.sql} as moment",
            f"{file}::integer as file",
        ]
        connection.execute(f"""
            {"insert into rows" if file else "create table rows as"}
            select *, {period_sql("moment", rows.moment, stage.settings.timezone)}::integer as period
            from (select {listed(selected + _amounts(stage, rows, events))} from {rows.sql})
        """)
    stage.notes.append(
        f"{one(connection, 'select count(*) from rows'):,} rows, {'by user' if has_ids else 'each one visitor'}."
    )
    stage.tidy_labels(segments)
    _note_blanks(stage, own)
    if calendar is not Calendar.NONE:
        connection.execute(f"delete from rows where not {within_dates(stage, 'experiment', 'period', calendar)}")
    crossovers = _people(stage, measures, segments, has_ids)
    sources = [Deeds("from rows", list(range(len(own))), file="deed.file")] if own else []
    sources += [
        from_events(stage, rows, dict(enumerate(found, len(own))), first, typed_ids)
        for rows, found in zip(events, in_events, strict=True)
        if found
    ]
    if not stage_deeds(stage, sources, metrics, calendar, max(len(tables) * has_ids, len(events))):
        require_alike(first.roles, events[0].roles)
    overlaps = tally(stage, metrics, segments)
    for measure in measures:
        if measure.event and not one(
            connection, "select bool_or(total <> 0) from counts where metric = ?", [measure.metric.name]
        ):
            require_known_event(stage, [rows.roles for rows in events], measure.event)

    returning = has_ids and one(connection, "select count(*) > 0 from people where last_period > period")
    metrics = [
        metric._replace(by_exposure=bool(metric.window) or not (returning or index >= len(own)))
        for index, metric in enumerate(metrics)
    ]
    order = [folded(name) for name, *_ in wanted_metrics(stage.source.columns, stage.settings, None)] if events else []
    metrics.sort(key=lambda metric: order.index(folded(metric.name)) if folded(metric.name) in order else len(order))
    return Reduced(metrics + overlaps, crossovers, any(metric.window or not metric.by_exposure for metric in metrics))


def _amounts(stage: Stage, rows: Rows, events: list[Rows]) -> list[str]:
    """For the metric at each index: what a row adds (y), what it adds to the `per` (x), and the covariate (z)."""
    own = row_measures(stage, rows.roles)
    every = own + (event_measures(stage, events[0].roles, rows.roles) if events else [])
    amounts = [f"{measure.value} as y{index}, {measure.per} as x{index}" for index, measure in enumerate(own)]
    return amounts + [
        f"{measure.covariate} as z{index}" for index, measure in enumerate(every) if measure.metric.covariate
    ]


def _note_blanks(stage: Stage, measures: list[Measure]) -> None:
    for index, measure in enumerate(measures):
        if blanks := one(stage.connection, f"select count(*) - count(y{index}) from rows"):
            stage.notes.append(f'{counted(blanks, "blank cell")} of "{measure.metric.name}" read as 0.')


def _people(stage: Stage, measures: list[Measure], segments: list[str], has_ids: bool) -> dict[str, int] | None:
    columns = {f"s{index}": f"arg_min(s{index}, (moment, s{index}))" for index in range(len(segments))}
    columns |= {f"z{index}": f"max(z{index})" for index, measure in enumerate(measures) if measure.metric.covariate}
    columns |= {name: f"min({name})" for name in ("variant", "moment", "period")}
    if not has_ids:
        stage.connection.execute("update rows set id = rowid")
    # Most people have one row, and finding the others is far quicker than grouping everyone.
    stage.connection.execute(f"""
        create table repeated as select id from rows group by id having count(*) > 1;
        create table people as
        select experiment, id, {listed(columns)}, period as last_period, false as crossed
        from rows anti join repeated using (id)
        union all
        select experiment, id, {listed(columns.values())}, max(period), min(variant) <> max(variant)
        from rows semi join repeated using (id) group by all
    """)
    crossovers = dict(
        stage.connection.execute("select experiment, count(*) from people where crossed group by all").fetchall()
    )
    stage.connection.execute("delete from people where crossed")
    if crossovers:
        stage.notes.append(f"Left out {sum(crossovers.values()):,} seen in more than one variant.")
    return crossovers if has_ids else None
