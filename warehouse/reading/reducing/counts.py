"""Reduces tables of counts to the staged `counts`."""

from liftwatch.errors import Mistake, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Kind, Metric
from liftwatch.warehouse.reading.layout.rows import Rows, labels, required_label
from liftwatch.warehouse.reading.roles import Reading
from liftwatch.warehouse.reading.staging import Stage, each_segment, segment_columns
from liftwatch.warehouse.reading.values.dates import period_sql
from liftwatch.warehouse.reading.values.numbers import number, yes_no
from liftwatch.warehouse.sql import listed, literal

KINDS = {"conversions": Kind.RATE, "mean": Kind.VALUE, "count": Kind.COUNT}
FIGURES = ("visitors", "total", "per", "squares")
SUMS = listed(f"if(count({name}) = count(*), fsum({name}), null) as {name}" for name in FIGURES)  # a blank is not 0


def stage_counts(stage: Stage, tables: list[Rows], segments: list[str], *, one_arm: bool) -> list[Metric]:
    connection, keys = stage.connection, f"experiment, variant{segment_columns(segments)}, metric"
    snapshots = stage.source.cumulative and any(rows.moment.timed for rows in tables)
    for file, rows in enumerate(tables):
        period = period_sql(rows.moment.sql, rows.moment, stage.settings.timezone)
        figures = listed(
            _figures(stage, rows, place, name.name, reading)
            for place, (name, reading) in enumerate(zip(tables[0].roles.readings, rows.roles.readings, strict=True))
        )
        connection.execute(f"""
            {"insert into rows" if file else "create table rows as"}
            select {file} as file, {labels(stage, rows, one_arm=one_arm)}, ({period})::bigint as period,
                   {rows.moment.sql if snapshots else 0} as moment, unnest([{figures}], recursive := true)
            from {rows.sql}
        """)
    # In a long table, a metric is named and ordered as it first appears.
    connection.execute(
        "create table named as select lower(metric) as key, arg_min(metric, rowid) as name, "
        "min(place) as place, min(rowid) as seen from rows group by all"
    )
    connection.execute("update rows set metric = name from named where lower(metric) = key and metric <> name")
    found = connection.execute("select name, place from named order by seen").fetchall()
    stage.tidy_labels(segments)
    # Of several running totals on one day, the last stands.
    latest = (
        f"(from rows qualify moment = max(moment) over (partition by file, {keys}, period))" if snapshots else "rows"
    )
    connection.execute(f"create table by_file as select file, {keys}, period, {SUMS} from {latest} group by all")
    if len(tables) > 1 and not stage.source.add_files:
        _settle_overlaps(stage, tables, keys)
    if stage.source.cumulative and segments:
        _carry_forward(stage, keys)
    connection.execute(f"""
        insert into counts select experiment, metric, segment, variant, period, {SUMS}
        from (select *, {each_segment(segments)} as segment from by_file) group by all
    """)
    header, readings = tables[0].table.header, tables[0].roles.readings
    return [
        Metric(
            name,
            KINDS[readings[place].role],
            _per(stage, tables[0], name, readings[place], header),
            cumulative=stage.source.cumulative,
        )
        for name, place in found
    ]


def _per(stage: Stage, rows: Rows, name: str, reading: Reading, header: list[str]) -> str | None:
    if "metric" in rows.roles.columns:
        return stage.settings.metric(name).per
    return None if reading.per is None else header[reading.per]


def _figures(stage: Stage, rows: Rows, place: int, metric: str, reading: Reading) -> str:
    table, columns = rows.table, rows.roles.columns
    if reading.role != "conversions" and reading.per is not None:
        raise Mistake(
            f'"{metric}": {setting("per")} on an amount needs a row for each user, since its variance is by user.'
        )
    visitors = "1" if reading.role == "count" else number(stage, table, columns["visitors"], "visitors")
    name, squares = literal(metric), "null"
    if rows.roles.by_outcome:
        total = f"coalesce({yes_no(stage, table, reading.column)}, 0) * {visitors}"
    else:
        total = number(stage, table, reading.column, reading.role)
    per = "null" if reading.per is None else number(stage, table, reading.per, "per")
    if reading.role == "mean":
        variance = number(stage, table, columns["variance"], "variance")
        squares = (
            f"if({visitors} > 1, ({visitors} - 1) * {variance}, 0) + if({visitors} = 0, 0, {visitors} * {total} ** 2)"
        )
        total = f"if({visitors} = 0, 0, {visitors} * {total})"
    if "metric" in columns:
        own = required_label(stage, table, columns["metric"])
        name = own if len(rows.roles.readings) == 1 else f"{own} || ' ' || {name}"
        for defined, settings in stage.settings.metrics.items():
            if settings.per and table.find(settings.per):
                column = number(stage, table, rows.roles.claim(settings.per, "per"), "per")
                per = f"if(lower({name}) = lower({literal(defined)}), {column}, {per})"
    values = listed(
        f"{key}: ({value})::double" for key, value in zip(FIGURES, (visitors, total, per, squares), strict=True)
    )
    return f"{{place: {place}, metric: {name}, {values}}}"


def _carry_forward(stage: Stage, keys: str) -> None:
    """A segment with no row on a day keeps its running total, or everyone's would fall."""
    stage.connection.execute(f"""
        create or replace table by_file as
        with known as (select {keys}, period, {SUMS} from by_file group by all),
             days as (select distinct experiment, variant, metric, period from known),
             due as (from (select distinct {keys} from known) join days using (experiment, variant, metric))
        select {keys}, due.period, {listed(FIGURES)} from due asof join known using ({keys}, period)
    """)


def _settle_overlaps(stage: Stage, tables: list[Rows], keys: str) -> None:
    """Where files share a key and day, the one whose data ends later wins, unless its export cut that day short."""
    stage.connection.execute(f"""
        create table ranked as
        with spans as (
            select *, min(period) over own as starts, max(period) over own as ends
            from by_file window own as (partition by file, experiment)
        ), cut as (
            select *, max((visitors, total)) filter (starts < period) over (partition by {keys}, period) as elsewhere,
                   coalesce(period = starts and starts < ends and (visitors, total) < elsewhere, false) as cut_short
            from spans
        )
        from cut qualify rank() over (partition by {keys}, period order by cut_short, ends desc) = 1
    """)
    clash = stage.connection.execute(f"""
        select min(file), max(file), variant, period from ranked group by {keys}, period
        having count(distinct ({listed(FIGURES)})) > 1 order by all limit 1
    """).fetchone()
    if clash:
        first, second, variant, period = clash
        calendar = tables[0].moment.calendar
        raise Mistake(
            f'{tables[first].table.label} and {tables[second].table.label} give different counts for "{variant}"'
            f"{'' if calendar is Calendar.NONE else f' on {calendar.words(period)}'}. Remove one or, "
            f"if they count different visitors, set {setting('add_files')}."
        )
    replaced = stage.connection.execute(f"""
        select by_file.file, count(distinct period) as days from by_file join ranked using ({keys}, period)
        where by_file.visitors <> ranked.visitors group by all order by days desc, 1 limit 1
    """).fetchone()
    if replaced and replaced[1] > 2:
        stage.notes.append(
            f"On {replaced[1]:,} days, a file that ends later has other visitors than {tables[replaced[0]].table.label}"
            f", and replaces it. If they count different people, set {setting('add_files')}."
        )
    stage.connection.execute(
        f"create or replace table by_file as select distinct {keys}, period, {listed(FIGURES)} from ranked"
    )
