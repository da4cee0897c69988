"""Reads one source, whole, into an extract. Nothing is stored yet."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

from liftwatch.errors import Mistake, counted, setting
from liftwatch.files import writing
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Kind
from liftwatch.progress import say, working
from liftwatch.settings.project import Project
from liftwatch.warehouse.reading.guessing import find_roles
from liftwatch.warehouse.reading.layout.doubts import require_one_arm, require_one_test, require_plain_meaning
from liftwatch.warehouse.reading.layout.outline import filled_down
from liftwatch.warehouse.reading.layout.rows import Rows, counted_rows, require_same_shape
from liftwatch.warehouse.reading.layout.stacked import require_one_table, require_titles_queried, unstacked
from liftwatch.warehouse.reading.layout.totals import names_a_total
from liftwatch.warehouse.reading.layout.user_sql import reshaped
from liftwatch.warehouse.reading.layout.wide import arms_of
from liftwatch.warehouse.reading.opening.database import parameters, query_table
from liftwatch.warehouse.reading.opening.formats import file_tables
from liftwatch.warehouse.reading.opening.frames import frame_table
from liftwatch.warehouse.reading.reducing.counts import stage_counts
from liftwatch.warehouse.reading.reducing.events import event_roles
from liftwatch.warehouse.reading.reducing.users import Reduced, stage_users
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Extract, Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.complaints import explained
from liftwatch.warehouse.sql import OFFLINE, literal, one

MEMORY = "640MB"  # past this, DuckDB works on disk
STAGED = """
    create table counts (experiment varchar, metric varchar, segment varchar, variant varchar, period bigint,
        visitors double, total double, per double, squares double);
    create table frequencies (experiment varchar, metric varchar, segment varchar, variant varchar, period bigint,
        value double, partner double, users double);
"""


@contextmanager
def extracted(
    project: Project,
    name: str,
    today: date,
    *,
    scratch: Path | None = None,
    since: date | None = None,
    frames: Mapping[str, Any] | None = None,
) -> Iterator[Extract | None]:
    """None if the source has no rows yet. `frames` may stand in for the source's `path` and `events`."""
    settings = project.settings
    with writing(scratch or Path(tempfile.gettempdir())):
        own = tempfile.TemporaryDirectory(prefix="liftwatch-", dir=scratch)
    with own:
        config = OFFLINE | {"memory_limit": MEMORY, "temp_directory": own.name}
        with duckdb.connect(config=config) as connection, working(f"Reading {name}"), writing(Path(own.name)):
            stage = Stage(connection, Path(own.name), project.folder, name, settings, period_of(today), since)
            connection.execute(
                f"set timezone = {literal(settings.timezone)}; set enable_progress_bar = false; "
                f"{cells.MACROS}; {STAGED}"
            )
            try:
                extract = _extract(stage, frames or {})
            except duckdb.Error as error:
                raise explained(stage, error) from None
        say(f"{name}: {' '.join(dict.fromkeys(stage.notes))}")
        yield extract


def _tables(stage: Stage, part: str, frames: Mapping[str, Any]) -> list[Table]:
    source = stage.source
    if part in frames:
        return [frame_table(stage, frames[part], "the events frame" if part == "events" else "the frame", stage.name)]
    if source.url:
        queries = source.events if part == "events" else (source.query or "",)
        return [
            query_table(stage, query, f"the {'events ' * (part == 'events')}query of {stage.name}") for query in queries
        ]
    if part == "events":
        return file_tables(stage, source.events)
    tables = [
        filled_down(stage, unstacked(stage, table)) for table in file_tables(stage, source.path, sheets=source.sheet)
    ]
    if not (source.query and tables):
        return tables
    for table in tables:
        require_titles_queried(stage, table)
    return [reshaped(stage, tables, source.query)]


def _extract(stage: Stage, frames: Mapping[str, Any]) -> Extract | None:
    source, has_events = stage.source, bool(stage.source.events) or "events" in frames
    tables = [arm for table in _tables(stage, "path", frames) for arm in arms_of(table, source.columns)]
    if len(tables) > 2:  # a sheet or a set of columns that adds up the arms
        stage.notes += [f'Left out "{table.arm}", a total.' for table in tables if names_a_total(table.arm)]
        tables = [table for table in tables if not names_a_total(table.arm)] or tables
    roles = [find_roles(table, source.columns, stage.settings, has_events=has_events) for table in tables]
    roles = [own for own in roles if any(own.table.sample)]
    if not roles:
        stage.notes.append("No rows.")
        return None
    require_same_shape(roles)
    one_arm = len({table.arm for table in tables}) == 1
    _note_roles(stage, tables, roles[0], one_arm)
    rows = counted_rows(stage, roles, where=source.where)
    require_one_test(stage, roles)
    if one_arm and "variant" not in roles[0].columns and source.columns.variant is None:
        require_one_arm(stage, roles[0])
    for own in rows:
        require_one_table(stage, own)
        require_plain_meaning(stage, own)
    segments = [roles[0].table.header[column] for column in roles[0].segments]
    reduced = _reduce(stage, rows, segments, one_arm, _tables(stage, "events", frames) if has_events else None)
    calendar = rows[0].moment.calendar
    whole_days = bool(source.url) and "since" in parameters(source.query or "")
    if whole_days and stage.since and calendar is Calendar.DATE and not reduced.follows_users:
        stage.connection.execute(f"delete from counts where period < {period_of(stage.since)}")
    if not _finish(stage, calendar):
        return None
    paths = [stage.new_file(), stage.new_file()]
    for table, path in zip(("counts", "frequencies"), paths, strict=True):
        stage.connection.execute(f"copy {table} to {literal(path)} (format parquet)")
    return Extract(paths[0], paths[1], calendar, *reduced, from_database=bool(source.url), whole_days=whole_days)


def _listing(tables: list[Table]) -> str:
    files = list(dict.fromkeys(table.label for table in tables))
    return ", ".join(files) if len(files) < 4 else f"{len(files)} files"


def _note_roles(stage: Stage, tables: list[Table], roles: Roles, one_arm: bool) -> None:
    arms = ""
    if "variant" not in roles.columns and one_arm:
        stage.notes.append(f"No column is the {setting('variant')}, so this is one arm.")
    elif "variant" not in roles.columns:
        arms = ", with columns for each arm" if tables[0].label == tables[-1].label else ", one arm each"
    stage.notes.insert(0, f"Read {_listing(tables)}{arms}: {roles.describe()}.")


def _reduce(stage: Stage, rows: list[Rows], segments: list[str], one_arm: bool, events: list[Table] | None) -> Reduced:
    if not rows[0].roles.per_user:
        if events is not None:
            raise Mistake(
                f"{rows[0].table.label}: {setting('events')} needs a row for each user here, not counts of visitors."
            )
        metrics = stage_counts(stage, rows, segments, one_arm=one_arm)
        stage.notes.append(f"{one(stage.connection, 'select count(*) from rows where place = 0'):,} rows.")
        if windowed := [
            metric.name
            for metric in metrics
            if stage.settings.metric(metric.name).window_days and metric.kind is Kind.RATE
        ]:
            raise Mistake(f'"{windowed[0]}": {setting("window_days")} needs a row for each user or event, not counts.')
        return Reduced(metrics, None, follows_users=False)
    if events == []:
        raise Mistake(f"{stage.name}: {setting('events')} names no file with a header. Check the path.")
    event_rows = counted_rows(stage, [event_roles(stage, table) for table in events], tally=False) if events else []
    for own in event_rows:
        require_plain_meaning(stage, own)
    stage.notes += [f"Events from {_listing(events or [])}: {own.roles.describe()}." for own in event_rows[:1]]
    return stage_users(stage, rows, event_rows, segments, one_arm=one_arm)


def _finish(stage: Stage, calendar: Calendar) -> bool:
    """Leaves out what is later than the report day, and says what remains."""
    connection = stage.connection
    if calendar is Calendar.DATE:
        if later := one(connection, f"select count(distinct period) from counts where period > {stage.today}"):
            stage.notes.append(f"Left out {counted(later, 'day')} after the report day, {calendar.words(stage.today)}.")
        connection.execute(
            f"delete from counts where period > {stage.today}; delete from frequencies where period > {stage.today}"
        )
    first, last, experiments = connection.execute(
        "select min(period), max(period), count(distinct experiment) from counts"
    ).fetchall()[0]
    if first is not None and calendar is not Calendar.NONE:
        stage.notes.append(f"From {calendar.words(first)} to {calendar.words(last)}.")
    stage.notes += [f"{experiments:,} experiments."] if experiments > 1 else [] if experiments else ["No rows count."]
    return first is not None
