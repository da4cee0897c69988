"""Storing one source's extract. The caller holds the transaction."""

from collections.abc import Collection
from typing import NamedTuple

from liftwatch.errors import Mistake
from liftwatch.model.calendar import Calendar
from liftwatch.warehouse.reading.staging import Extract
from liftwatch.warehouse.results import CACHE
from liftwatch.warehouse.sql import Connection, insert_rows, one

KEY = "experiment, metric, segment, variant"


class Reload(NamedTuple):
    """What a backfill asks for."""

    first: int | None = None
    last: int | None = None
    experiment: str | None = None


def store(
    connection: Connection, source: str, extract: Extract, today: int, sources: Collection[str], reload: Reload | None
) -> None:
    connection.execute("set variable source = ?", [source])
    for table, path in (("counts", extract.counts), ("frequencies", extract.frequencies)):
        connection.execute(
            f"create or replace temp table new_{table} as from read_parquet($1) where experiment = coalesce($2, experiment)",
            [str(path), reload and reload.experiment],
        )
    connection.execute("""
        create or replace temp view own_counts as from counts where source = getvariable('source');
        create or replace temp table loading as
        select experiment, calendar as was, coalesce(snapshots, false) as snapshots, first_stored, last_stored, first_new, last_new
        from (select experiment, min(period) as first_new, max(period) as last_new from new_counts group by all)
        left join (from feeds where source = getvariable('source')) using (experiment)
        left join (select experiment, min(period) as first_stored, max(period) as last_stored from own_counts group by all) using (experiment)
    """)
    if extract.calendar is Calendar.NONE:
        _place_totals(connection, extract, today, daily=reload is None)
    else:
        _place_days(connection, extract, reload)
    _take_over(connection, source, sources)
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


def _delete_stored(connection: Connection, condition: str) -> None:
    for table in ("counts", "frequencies"):
        connection.execute(f"""
            delete from {table} as old using loading
            where source = getvariable('source') and old.experiment = loading.experiment and ({condition})
        """)


def _drop_new(connection: Connection, days: str) -> None:
    connection.execute(f"create or replace temp table dropped as {days}")
    for table in ("new_counts", "new_frequencies"):
        connection.execute(
            f"delete from {table} where (experiment, period) in (select experiment, period from dropped)"
        )


def _place_days(connection: Connection, extract: Extract, reload: Reload | None) -> None:
    # Undated totals, or periods of another kind, are superseded by the dated rows.
    _delete_stored(connection, f"snapshots or was <> '{extract.calendar}'")
    connection.execute("update loading set snapshots = false")
    if reload and not extract.follows_users and extract.calendar is Calendar.DATE:
        # Earlier days that were never stored are still needed for the totals.
        _drop_new(
            connection,
            f"""select experiment, period from new_counts where period > {reload.last or "null"}
            union select experiment, period from own_counts where period < {reload.first or "null"}""",
        )
    if not extract.whole_days:  # a rolling export cuts its first day short
        first_day = "select experiment, period, metric, sum(visitors) as visitors, sum(total) as total from {} join loading using (experiment) where period = first_new and segment = '' and first_stored < first_new and first_new < last_new group by all"
        _drop_new(
            connection,
            f"""select experiment, period from ({first_day.format("new_counts")}) as new
            join ({first_day.format("own_counts")}) as old using (experiment, period, metric)
            where new.visitors < old.visitors or new.visitors = old.visitors and new.total < old.total""",
        )
    covered = "(old.experiment, period) in (select distinct experiment, period from new_counts)"
    # Where a user's later rows move their conversion, a day can be covered and have no row.
    _delete_stored(connection, f"{covered} or period > first_new" if extract.follows_users else covered)


def _place_totals(connection: Connection, extract: Extract, today: int, *, daily: bool) -> None:
    """Totals that grow from day to day are kept as running totals, or each day would be a fresh test."""
    if dated := one(connection, "select min(experiment) from loading where was <> 'none' and not snapshots"):
        raise Mistake(
            f'"{dated}" is stored by day, but its rows now have no dates. Name the date column, or start afresh with '
            "`liftwatch forget`."
        )
    connection.execute(
        f"""
        create or replace temp table loading as
        with compared as (
            select experiment,
                   bool_or(new.visitors <> old.visitors or abs(new.total - old.total) > 1e-6) as moved,
                   bool_or(new.visitors < old.visitors or (experiment, variant) not in (select experiment, variant from new_counts)) as mended
            from (select own_counts.* from own_counts join loading using (experiment) where period = last_stored and segment = '') as old
            left join new_counts as new using ({KEY}) group by all
        ), decided as (
            select * replace (coalesce(snapshots or {daily} and if(
                was is null, {extract.from_database}, moved and last_stored < $1 and ({extract.from_database} or not mended)
            ), false) as snapshots)
            from loading left join compared using (experiment)
        )
        select *, if(was is null or snapshots and ({extract.from_database} or moved), $1, last_stored) as placed from decided
        """,
        [today],
    )
    _delete_stored(connection, "period = placed")
    for table in ("new_counts", "new_frequencies"):
        connection.execute(
            f"update {table} as new set period = placed from loading where new.experiment = loading.experiment"
        )
    connection.execute(f"""
        insert into new_frequencies
        select {KEY}, placed, value, partner, -sum(users) from frequencies join loading using (experiment)
        where source = getvariable('source') group by all;
        create or replace temp table new_frequencies as
        select * exclude (users), sum(users) as users from new_frequencies group by all having sum(users) <> 0
    """)


def _take_over(connection: Connection, source: str, sources: Collection[str]) -> None:
    """A renamed source replaces what it stored under its old name. Two live ones must not count the same visitors."""
    same_day = "(experiment, lower(metric), period) in (select experiment, lower(metric), period from new_counts)"
    rivals = connection.execute(
        f"select source, min(experiment) from counts where source <> ? and {same_day} group by all", [source]
    )
    for rival, experiment in rivals.fetchall():
        if rival in sources:
            raise Mistake(
                f'Sources "{source}" and "{rival}" both have "{experiment}" for the same metric and day. Read both in one '
                "source, with `add_files` if they should be added, or leave it out of one with `where`."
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
        select distinct getvariable('source'), new_counts.experiment, position, metric, kind, per: new_metrics.per, covariate,
               if(snapshots, true, cumulative), per_user, by_exposure and not snapshots
        from new_counts join new_metrics using (metric) join loading on loading.experiment = new_counts.experiment;
        -- A metric that is no longer read keeps its days, behind those that are.
        update metrics set position = position + 10000
        where source = getvariable('source') and position < 10000 and experiment in (select experiment from described);
        delete from metrics where source = getvariable('source') and (experiment, metric) in (select experiment, metric from described);
        insert into metrics from described;
        delete from metrics where (source, experiment, metric) not in (select distinct source, experiment, metric from counts);

        delete from feeds where source = getvariable('source') and experiment in (select experiment from loading);
        insert into feeds
        select getvariable('source'), experiment, if(snapshots, 'date', '{extract.calendar}'), snapshots,
               if({extract.crossovers is not None}, coalesce(users, 0), null)
        from loading left join crossovers using (experiment);
        delete from feeds where (source, experiment) not in (select source, experiment from metrics);
        insert into first_loads select experiment, {today} from (select experiment from feeds except select experiment from first_loads);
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
            f'Another source has "{mixed}" in another form (dates, running totals or kind of metric). Make them agree, or '
            "start afresh with `liftwatch forget`."
        )
