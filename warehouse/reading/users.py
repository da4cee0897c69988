"""Reduces per-user rows and events to the staged `counts` and `frequencies`. User ids go no further.

rows -> people (one each, from first exposure) -> deeds (what each did after it) -> counts by day
"""

from itertools import pairwise
from typing import NamedTuple

from liftwatch.errors import Mistake, setting
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Kind, Metric, overlap_name
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading import cells
from liftwatch.warehouse.reading.dates import local, period_sql
from liftwatch.warehouse.reading.events import Measure, event_measures, is_event, require_known_event, row_measures
from liftwatch.warehouse.reading.roles import wanted_metrics
from liftwatch.warehouse.reading.rows import Rows, labels
from liftwatch.warehouse.reading.staging import Stage, each_segment, segment_columns
from liftwatch.warehouse.sql import listed, literal, one


class Reduced(NamedTuple):
    metrics: list[Metric]
    crossovers: dict[str, int] | None
    follows_users: bool


def stage_users(stage: Stage, tables: list[Rows], events: list[Rows], segments: list[str], *, one_arm: bool) -> Reduced:
    first, connection = tables[0], stage.connection
    has_ids = "user" in first.roles.columns
    if events and not (has_ids and first.moment.calendar is Calendar.DATE):
        raise Mistake(
            f"{first.table.label}: to join events, the assignments need {setting('user')} and {setting('date')}."
        )
    in_events = [event_measures(stage, rows.roles, first.roles) for rows in events]
    own = row_measures(stage, first.roles)
    measures = own + (in_events[0] if events else [])
    windows = [stage.settings.metric(measure.metric.name).window_days for measure in measures]
    if any(windows) and first.moment.calendar is Calendar.NONE:
        raise Mistake(
            f"{first.table.label}: {setting('window_days')} needs the time of each row. Name it with {setting('date')}."
        )
    if not measures:
        return Reduced([], None, follows_users=True)

    typed_ids = has_ids and all("INT" in rows.table.types[rows.roles.columns["user"]] for rows in (*tables, *events))
    for file, rows in enumerate(tables):
        amounts = row_measures(stage, rows.roles) + (
            event_measures(stage, events[0].roles, rows.roles) if events else []
        )
        columns = [
            f"{each.value} as y{index}, {each.per} as x{index}" for index, each in enumerate(amounts[: len(own)])
        ]
        columns += [f"{one.covariate} as z{index}" for index, one in enumerate(amounts) if one.metric.covariate]
        connection.execute(f"""
            {"insert into rows" if file else "create table rows as"}
            select *, {period_sql("moment", rows.moment, stage.settings.timezone)}::integer as period from (
                select {listed([labels(stage, rows, one_arm=one_arm), f"{_user(stage, rows, typed_ids)} as id", f"{rows.moment.sql} as moment", *columns])}
                from {rows.sql}
            )
        """)
    stage.notes.append(
        f"{one(connection, 'select count(*) from rows'):,} rows, {'by user' if has_ids else 'each one visitor'}."
    )
    stage.tidy_labels(segments)
    _note_blanks(stage, own)
    if first.moment.calendar is not Calendar.NONE:
        connection.execute(
            f"delete from rows where not {_within_dates(stage, 'experiment', 'period', first.moment.calendar)}"
        )
    crossovers = _people(stage, measures, segments, has_ids)
    _deeds(stage, first, events, in_events, measures, len(own), windows, typed_ids)

    repeats = has_ids and one(connection, "select count(*) > 0 from people where last_period > period")
    late = [bool(events and index >= len(own)) or repeats for index in range(len(measures))]
    metrics = []
    for index, (measure, window) in enumerate(zip(measures, windows, strict=True)):
        (_count_rate if measure.metric.kind is Kind.RATE else _count_values)(
            stage, measure.metric, index, window or 0, segments
        )
        metrics.append(measure.metric._replace(per_user=True, by_exposure=bool(window) or not late[index]))
    for measure in measures:
        if measure.event and not one(
            connection, "select bool_or(total <> 0) from counts where metric = ?", [measure.metric.name]
        ):
            require_known_event(stage, [rows.roles for rows in events], measure.event)
    order = [folded(name) for name, *_ in wanted_metrics(stage.source.columns, stage.settings, None)] if events else []
    metrics.sort(key=lambda metric: order.index(folded(metric.name)) if folded(metric.name) in order else len(order))
    return Reduced(metrics + _count_overlaps(stage, measures, segments), crossovers, any(late) or any(windows))


def _user(stage: Stage, rows: Rows, typed: bool) -> str:
    """Hashes join faster than text. An event with no user matches nobody."""
    if "user" not in rows.roles.columns:
        return "null::bigint"
    table, column = rows.table, rows.roles.columns["user"]
    cell = table.text(column)
    # A spreadsheet or a frame may have written the id 17 as 17.0.
    clean = f"if({cell} >= '0' and not contains({cell}, ' ') and not ends_with({cell}, '.0'), {cell}, nullif(regexp_replace(tidy({cell}), '^(\\d+)\\.0$', '\\1'), ''))"
    if "event" in rows.roles.columns:
        return f"c{column}" if typed else f"hash({clean})"
    missing = cells.complaint(
        stage, table, column, "leaves the row without a user. Fill it in, or leave such rows out with `where`."
    )
    return f"coalesce(c{column}, {missing})" if typed else f"hash(coalesce({clean}, {missing}))"


def _note_blanks(stage: Stage, measures: list[Measure]) -> None:
    for index, measure in enumerate(measures):
        if blanks := one(stage.connection, f"select count(*) - count(y{index}) from rows"):
            stage.notes.append(f'{blanks:,} blank cell{"s" * (blanks > 1)} of "{measure.metric.name}" read as 0.')


def _within_dates(stage: Stage, experiment: str, period: str, calendar: Calendar) -> str:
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


def _people(stage: Stage, measures: list[Measure], segments: list[str], has_ids: bool) -> dict[str, int] | None:
    columns = [f"arg_min(s{index}, (moment, s{index})) as s{index}" for index in range(len(segments))]
    columns += [
        f"coalesce(max(z{index}), 0) as z{index}" for index, measure in enumerate(measures) if measure.metric.covariate
    ]
    if not has_ids:
        stage.connection.execute("update rows set id = rowid")
    stage.connection.execute(f"""
        create table people as
        select experiment, id, min(variant) as variant, min(variant) <> max(variant) as crossed, min(moment) as moment,
               min(period) as period, max(period) as last_period, {listed(columns)}
        from rows group by all
    """)
    crossovers = dict(
        stage.connection.execute("select experiment, count(*) from people where crossed group by all").fetchall()
    )
    stage.connection.execute("delete from people where crossed")
    if crossovers:
        stage.notes.append(f"Left out {sum(crossovers.values()):,} seen in more than one variant.")
    return crossovers if has_ids else None


def _deeds(
    stage: Stage,
    assignments: Rows,
    events: list[Rows],
    in_events: list[list[Measure]],
    measures: list[Measure],
    own: int,
    windows: list[int | None],
    typed_ids: bool,
) -> None:
    """One pass over the events. For a rate, a person's first day; for a value, their sum on each day."""
    zone, exposed = stage.settings.timezone, assignments.moment

    def joined(source: str, indices: range, same_experiment: bool, since: str, moment: str, day: str) -> str:
        within = {
            index: f"{moment} < {since} + {window if exposed.calendar is not Calendar.DATE else f'to_days({window})'}"
            for index in indices
            if (window := windows[index])
        }
        amounts = listed(
            f"if({within.get(index, 'true')}, coalesce({side}{index}, 0), 0) as {side}{index}"
            for index in indices
            for side in "yx"
        )
        return f"""
            select people.rowid as person, people.experiment, {day} as day, {amounts}
            from ({source}) as deed join people on deed.id = people.id {"and deed.experiment = people.experiment" * same_experiment}
            where {moment} >= {since} and ({" or ".join(f"{side}{index} <> 0" for index in indices for side in ("deed.y", "deed.x"))})
        """

    parts = [joined("from rows", range(own), True, "people.moment", "deed.moment", "deed.period")] if own else []
    for rows, found in zip(events, in_events, strict=True):
        table, roles, indices = rows.table, rows.roles, range(own, len(measures))
        columns = [f"{_user(stage, rows, typed_ids)} as id", f"{rows.moment.sql} as moment"]
        columns += [
            f"{one.value} as y{index}, {one.per} as x{index}" for index, one in zip(indices, found, strict=True)
        ]
        columns += (
            [f"{cells.label(table, roles.columns['experiment'])} as experiment"]
            if "experiment" in roles.columns
            else []
        )
        wanted = " or ".join(is_event(one.event) if one.event and not one.metric.per else "true" for one in found)
        source = f"select {listed(columns)} from (select *, lower({cells.label(table, roles.columns['event'])}) as name from {rows.sql}) where {wanted}"
        since, moment = "people.moment", "deed.moment"
        if exposed.utc != rows.moment.utc or not rows.moment.timed:  # put both on the project's clock
            since, moment = (
                local(time, zone) if form.utc else time for time, form in ((since, exposed), (moment, rows.moment))
            )
        since = (
            since if rows.moment.timed else f"{since}::date::timestamp"
        )  # an event with only a date may be later that day
        same_experiment = "experiment" in roles.columns and "experiment" in assignments.roles.columns
        parts += (
            [joined(source, indices, same_experiment, since, moment, period_sql("deed.moment", rows.moment, zone))]
            if found
            else []
        )

    rates = [index for index, measure in enumerate(measures) if measure.metric.kind is Kind.RATE]
    values = [f"{side}{index}" for index in range(len(measures)) if index not in rates for side in "yx"]
    reduced = [
        f"min(day) filter ({side}{index} <> 0) as {side}{index}"
        for index in rates
        for side in "yx"[: 1 + bool(measures[index].metric.per)]
    ]
    reduced += [f"coalesce(fsum({column}), 0) as {column}" for column in values]
    stage.connection.execute(f"""
        create table deeds as
        select person, if({" or ".join(f"{column} <> 0" for column in values) or "false"}, day, null) as value_day, {listed(reduced)}
        from ({" union all by name ".join(parts)}) where {_within_dates(stage, "experiment", "day", exposed.calendar)} group by person, 2;
        drop table rows
    """)


def _insert_counts(stage: Stage, name: str, segments: list[str], rows: str, per: bool) -> None:
    """`rows` has a person's labels, a day, and what they add on it."""
    stage.connection.execute(f"""
        insert into counts select experiment, {literal(name)}, segment, variant, day, sum(visitors), sum(total), {"sum(per)" if per else "null"}, null
        from (select *, {each_segment(segments)} as segment from (
            select experiment, variant{segment_columns(segments)}, day, sum(visitors) as visitors, sum(total) as total, sum(per) as per from ({rows}) group by all
        )) group by all
    """)


def _firsts(column: str) -> str:
    return f"(select person, min({column}) as first from deeds where {column} is not null group by all)"


def _count_rate(stage: Stage, metric: Metric, index: int, window: int, segments: list[str]) -> None:
    who = f"experiment, variant{segment_columns(segments)}"
    day = f"period + {window}" if window else "first"
    parts = [f"select {who}, period + {window} as day, 1 as visitors, 0 as total, 0 as per from people"]
    parts += [
        f"select {who}, {day}, 0, {int(side == 'y')}, {int(side == 'x')} from {_firsts(f'{side}{index}')} join people on person = people.rowid"
        for side in "yx"[: 1 + bool(metric.per)]
    ]
    _insert_counts(stage, metric.name, segments, " union all ".join(parts), bool(metric.per))


def _count_values(stage: Stage, metric: Metric, index: int, window: int, segments: list[str]) -> None:
    """Everyone enters at 0. On a day that adds to their value, they leave the old value for the new."""
    who, covariate = f"experiment, variant{segment_columns(segments)}", f"z{index}" if metric.covariate else "0"
    # Rounding keeps the order of addition, which threads vary, out of the stored values.
    stage.connection.execute(f"""
        create or replace table moves as
        with running as (
            select person, value_day, round(sum(y{index}) over so_far, 9) as value, round(sum(x{index}) over so_far, 9) as per
            from deeds where y{index} <> 0 or x{index} <> 0 window so_far as (partition by person order by value_day)
        ), steps as (
            select {who}, {f"period + {window}" if window else "value_day"} as day, value, per + {covariate} as partner,
                   lag(value, 1, 0) over earlier as old_value, lag(per, 1, 0) over earlier + {covariate} as old_partner
            from running join people on person = people.rowid window earlier as (partition by person order by value_day)
        )
        select {who}, day, value, partner, sum(users) as users from (
            select {who}, period + {window} as day, 0::double as value, {covariate}::double as partner, 1 as users from people
            union all select {who}, day, unnest([value, old_value]), unnest([partner, old_partner]), unnest([1, -1]) from steps
        ) group by all having sum(users) <> 0;
        insert into frequencies select experiment, {literal(metric.name)}, segment, variant, day, value, partner, sum(users)
        from (select *, {each_segment(segments)} as segment from moves) group by all having sum(users) <> 0
    """)
    # The analysis takes its sums from the frequencies. These show on which days there is data, and whether it changed.
    _insert_counts(
        stage,
        metric.name,
        segments,
        f"select {who}, day, users as visitors, users::bigint * round(value * 1e3)::hugeint as total, 0 as per from moves",
        per=False,
    )
    stage.connection.execute("update counts set total = total / 1e3 where metric = ?", [metric.name])


def _count_overlaps(stage: Stage, measures: list[Measure], segments: list[str]) -> list[Metric]:
    """For each pair of funnel steps, the people who reached both."""
    rates = {
        folded(measure.metric.name): index for index, measure in enumerate(measures) if measure.metric.kind is Kind.RATE
    }
    pairs = {
        (folded(a), folded(b))
        for plan in stage.settings.plans
        for a, b in pairwise(plan.funnel)
        if folded(a) in rates and folded(b) in rates
    }
    metrics = []
    for step, next_step in sorted(pairs):
        window = max(stage.settings.metric(name).window_days or 0 for name in (step, next_step))
        rows = f"""
            select experiment, variant{segment_columns(segments)}, {f"period + {window}" if window else "greatest(a.first, b.first)"} as day, 0 as visitors, 1 as total, 0 as per
            from {_firsts(f"y{rates[step]}")} as a join {_firsts(f"y{rates[next_step]}")} as b using (person) join people on person = people.rowid
            union all select distinct experiment, variant{segment_columns(segments)}, period + {window}, 0, 0, 0 from people
        """
        _insert_counts(stage, overlap_name(step, next_step), segments, rows, per=False)
        metrics.append(Metric(overlap_name(step, next_step), Kind.OVERLAP, per_user=True))
    return metrics
