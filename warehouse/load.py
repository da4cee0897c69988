"""Storing one source's extract. The caller holds the transaction."""

from collections.abc import Collection

from liftwatch.errors import Mistake
from liftwatch.model.calendar import Calendar
from liftwatch.settings import Settings
from liftwatch.warehouse.placing import Reload, place_days, place_totals
from liftwatch.warehouse.reading.staging import Extract
from liftwatch.warehouse.results import CACHE
from liftwatch.warehouse.sql import Connection, insert_rows, one, parquet


def store(
    connection: Connection, source: str, extract: Extract, today: int, settings: Settings, reload: Reload | None
) -> None:
    connection.execute("set variable source = ?", [source])
    for table, path in (("counts", extract.counts), ("frequencies", extract.frequencies)):
        connection.execute(
            f"create or replace temp table new_{table} as from {parquet(path)} "
            "where experiment = coalesce(?, experiment)",
            [reload and reload.experiment],
        )
    connection.execute("""
        create or replace temp view own_counts as from counts where source = getvariable('source');
        create or replace temp table loading as
        with new as (select experiment, min(period) as first_new, max(period) as last_new from new_counts group by 1),
        old as (select experiment, min(period) as first_stored, max(period) as last_stored from own_counts group by 1)
        select new.*, first_stored, last_stored, calendar as was, coalesce(snapshots, false) as snapshots
        from new left join old using (experiment)
        left join (from feeds where source = getvariable('source')) using (experiment)
    """)
    if extract.calendar is Calendar.NONE:
        place_totals(connection, extract, today, daily=reload is None)
    else:
        place_days(connection, extract, reload, settings)
    _take_over(connection, source, settings.sources)
    for table in ("counts", "frequencies"):
        connection.execute(f"insert into {table} select getvariable('source'), * from new_{table} order by experiment")
    _describe(connection, extract, today)
    _require_one_form(connection)


def forget(connection: Connection, experiment: str) -> None:
    # Its sources are read from the start again, or it would come back with only its last days.
    connection.execute(
        "delete from incremental_sources where source in (select source from feeds where experiment = ?)", [experiment]
    )
    for table in ("counts", "frequencies", "metrics", "feeds", "first_loads", "past_verdicts", *CACHE):
        connection.execute(f"delete from {table} where experiment = ?", [experiment])
    # The rows stay, so that editions keep their numbers.
    connection.execute("update news set experiment = '', value = '' where experiment = ?", [experiment])


def resume_from(connection: Connection, source: str, settings: str) -> int | None:
    """The last stored day, if the source gives dated counts and was last read with these settings."""
    query = "select max(period) from counts join incremental_sources using (source) where source = ? and settings = ?"
    return one(connection, query, [source, settings])  # type: ignore[no-any-return]


def mark_incremental(connection: Connection, source: str, settings: str | None) -> None:
    connection.execute("delete from incremental_sources where source = ?", [source])
    connection.execute("insert into incremental_sources select $1, $2 where $2 is not null", [source, settings])


def _take_over(connection: Connection, source: str, sources: Collection[str]) -> None:
    """A renamed source replaces what it stored under its old name. Two live ones must not count the same visitors."""
    same_day = "(experiment, lower(metric), period) in (select experiment, lower(metric), period from new_counts)"
    rivals = connection.execute(
        f"select source, min(experiment) from counts where source <> ? and {same_day} group by all", [source]
    )
    for rival, experiment in rivals.fetchall():
        if rival in sources:
            raise Mistake(
                f'Sources "{source}" and "{rival}" both have "{experiment}" for the same metric and day. Read both in '
                "one source, with `add_files` if they should be added, or leave it out of one with `where`."
            )
        for table in ("counts", "frequencies"):
            connection.execute(f"delete from {table} where source = ? and {same_day}", [rival])


def _describe(connection: Connection, extract: Extract, today: int) -> None:
    connection.execute("""
        create or replace temp table new_metrics as from metrics limit 0;
        create or replace temp table crossovers (experiment varchar, users bigint);
    """)
    insert_rows(
        connection, "new_metrics", [(None, None, position, *metric) for position, metric in enumerate(extract.metrics)]
    )
    insert_rows(connection, "crossovers", list((extract.crossovers or {}).items()))
    connection.execute(f"""
        create or replace temp table described as
        select distinct getvariable('source'), loading.experiment, position, metric, kind, new_metrics.per, covariate,
               if(snapshots, true, cumulative), per_user, by_exposure and not snapshots, window_days
        from loading, new_metrics
        -- A metric whose first window is still open has no rows, but keeps its place.
        where per_user or (loading.experiment, metric) in (select distinct experiment, metric from new_counts);
        -- A metric that is no longer read keeps its days, behind those that are.
        update metrics set position = position + 10000
        where source = getvariable('source') and position < 10000 and experiment in (select experiment from described);
        delete from metrics
        where source = getvariable('source') and (experiment, metric) in (select experiment, metric from described);
        insert into metrics from described;
        delete from metrics
        where (source, experiment) not in (select distinct source, experiment from counts)
           or (position >= 10000 or not per_user)
              and (source, experiment, metric) not in (select distinct source, experiment, metric from counts);

        delete from feeds where source = getvariable('source') and experiment in (select experiment from loading);
        insert into feeds
        select getvariable('source'), experiment, if(snapshots, 'date', '{extract.calendar}'), snapshots,
               if({extract.crossovers is not None}, coalesce(users, 0), null)
        from loading left join crossovers using (experiment);
        delete from feeds where (source, experiment) not in (select source, experiment from metrics);
        insert into first_loads
        select experiment, {today} from (select experiment from feeds except select experiment from first_loads);
    """)


def _require_one_form(connection: Connection) -> None:
    mixed = one(
        connection,
        """
        select experiment from feeds group by all having count(distinct calendar) > 1
        union all select experiment from metrics group by experiment, lower(metric)
        having count(distinct source) > 1 and count(distinct (kind, per, coalesce(cumulative, false), per_user)) > 1
        """,
    )
    if mixed is not None:
        raise Mistake(
            f'Another source has "{mixed}" in another form (dates, running totals or kind of metric). '
            "Make them agree, or start afresh with `liftwatch forget`."
        )
