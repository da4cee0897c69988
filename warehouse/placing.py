"""Which stored rows an extract replaces. These work on the temporary tables that `load.store` makes."""

from collections import Counter
from typing import NamedTuple

from liftwatch.errors import Mistake
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.settings import Settings
from liftwatch.warehouse.reading.staging import Extract
from liftwatch.warehouse.sql import Connection, one

KEY = "experiment, metric, segment, variant"
STRAY_USERS = 0.01  # the share on earlier days that a mended file may drop


class Reload(NamedTuple):
    """What a backfill asks for."""

    first: int | None = None
    last: int | None = None
    experiment: str | None = None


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


def place_days(connection: Connection, extract: Extract, reload: Reload | None, settings: Settings) -> None:
    # Undated totals, or periods of another kind, are superseded by the dated rows.
    _delete_stored(connection, f"snapshots or was <> '{extract.calendar}'")
    connection.execute("update loading set snapshots = false")
    if extract.follows_users:
        _replace_from_the_start(connection, extract, settings)
        return
    if reload and extract.calendar is Calendar.DATE:
        # Earlier days that were never stored are still needed for the totals.
        _drop_new(
            connection,
            f"""select experiment, period from new_counts where period > {reload.last or "null"}
            union select experiment, period from own_counts where period < {reload.first or "null"}""",
        )
    if not extract.whole_days:  # a rolling export cuts its first day short
        first_day = """
            select experiment, period, metric, (sum(visitors), sum(total)) as counted
            from {} join loading using (experiment)
            where period = first_new and segment = '' and first_stored < first_new and first_new < last_new group by all
        """
        _drop_new(
            connection,
            f"""select experiment, period from ({first_day.format("new_counts")}) as new
            join ({first_day.format("own_counts")}) as old using (experiment, period, metric)
            where new.counted < old.counted""",
        )
    _delete_stored(connection, "(old.experiment, period) in (select distinct experiment, period from new_counts)")


def _replace_from_the_start(connection: Connection, extract: Extract, settings: Settings) -> None:
    """No user ids are stored, so an export that starts later would count returning users a second time."""
    shortest = min(metric.window for metric in extract.metrics)
    stored = connection.execute(f"""
        select experiment, period - window_days as exposed, first_new - {shortest},
               sum(visitors) / sum(sum(visitors)) over (partition by experiment)
        from own_counts join metrics using (source, experiment, metric) join loading using (experiment)
        where segment = '' group by 1, 2, 3 qualify exposed < first_new - {shortest}
    """).fetchall()
    lost = Counter[tuple[str, int]]()
    for experiment, exposed, first, share in stored:
        plan = settings.experiment(experiment)
        if exposed >= period_of(plan.start or exposed) and exposed not in map(period_of, plan.exclude_dates):
            lost[experiment, first] += share
    for (experiment, first), share in lost.items():
        if share > STRAY_USERS:
            raise Mistake(
                f'The users of "{experiment}" now start on {extract.calendar.words(first)}, later than those stored. '
                "Rows for each user must reach back to the experiment's start. Put the older ones back, or set `start`."
            )
    _delete_stored(connection, "true")


def place_totals(connection: Connection, extract: Extract, today: int, *, daily: bool) -> None:
    """Totals that grow from day to day are kept as running totals, or each day would be a fresh test."""
    if dated := one(connection, "select min(experiment) from loading where was <> 'none' and not snapshots"):
        raise Mistake(
            f'"{dated}" is stored by day, but its rows now have no dates. Name the date column, or start afresh with '
            "`liftwatch forget`."
        )
    # Totals that a file has since taken back were a slip, not an earlier day's state.
    connection.execute(f"""
        create or replace temp table compared as
        select experiment, old.period,
               bool_or(new.visitors <> old.visitors or abs(new.total - old.total) > 1e-6) as moved,
               not {extract.from_database} and coalesce(bool_or(
                   (new.visitors, new.total + 1e-6) < (old.visitors, old.total) and new.visitors is not null
                   or (experiment, variant) not in (select experiment, variant from new_counts)
               ), false) as mended
        from own_counts as old left join new_counts as new using ({KEY})
        where segment = '' and experiment in (select experiment from loading) group by all;

        create or replace temp table loading as
        with decided as (
            select * replace (coalesce(snapshots or {daily} and if(
                was is null, {extract.from_database}, moved and last_stored < {today} and not mended
            ), false) as snapshots)
            from (select loading.*, moved, mended from loading left join compared
                  on compared.experiment = loading.experiment and period = last_stored)
        )
        select *, if(was is null or snapshots and ({extract.from_database} or moved), {today}, last_stored) as placed
        from decided;

        delete from counts where source = getvariable('source')
            and (experiment, period) in (select experiment, period from compared where mended);
        -- Frequencies are changes from day to day, so a dropped day's are netted into the new day's.
        update frequencies set period = placed from loading
        where source = getvariable('source') and frequencies.experiment = loading.experiment
            and (frequencies.experiment, period) in (select experiment, period from compared where mended)
    """)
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
