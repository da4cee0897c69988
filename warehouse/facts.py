"""Reading the stored facts."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import (
    Array,
    Counts,
    Facts,
    Frequencies,
    Inventory,
    Kind,
    Metric,
    MetricFacts,
    PastVerdict,
    State,
)
from liftwatch.warehouse.sql import Connection, offer

NO_ROWS = [np.zeros(0, kind) for kind in (object, object, int, float, float, float, float)]


def inventory(connection: Connection) -> list[Inventory]:
    rows = connection.execute("""
        with spans as (
            select experiment, min(period) as first, max(period) as last, count(distinct period) as periods
            from counts group by all
        ), digests as (
            select experiment, sum(digest) as digest from (
                select experiment, hash(metric, segment, variant, period, visitors, total, per, squares) as digest
                from counts
                union all select experiment, hash(metric, segment, variant, period, value, partner, users)
                from frequencies
                union all select experiment, hash(metrics) from metrics
                union all select experiment, hash(feeds) from feeds
            ) group by all
        )
        select experiment, calendar, period, first, last,
               if(periods > 1 and last - first >= 7 * (periods - 1), (last - first) // (periods - 1), 1) as step,
               window_days, digest
        from spans join digests using (experiment) join first_loads using (experiment)
        join (select distinct experiment, calendar from feeds) using (experiment)
        join (select experiment, max(window_days) as window_days from metrics group by all) using (experiment)
        order by experiment
    """).fetchall()
    return [Inventory(name, Calendar(calendar), *rest) for name, calendar, *rest in rows]


def sizes(connection: Connection) -> dict[str, int]:
    """Rows for each experiment, as a measure of the work."""
    rows = "select experiment from counts union all select experiment from frequencies"
    return dict(connection.execute(f"select experiment, count(*) from ({rows}) group by all").fetchall())


def metric_names(connection: Connection) -> list[str]:
    query = "select distinct metric from metrics where kind <> 'overlap' order by 1"
    return [name for (name,) in connection.execute(query).fetchall()]


def sources_with_data(connection: Connection) -> set[str]:
    return {source for (source,) in connection.execute("select distinct source from feeds").fetchall()}


def read_facts(connection: Connection, states: Mapping[str, State]) -> list[Facts]:
    offer(connection, "wanted", {"experiment": list(states)})
    connection.execute("""
        create or replace temp table chosen as
        select row_number() over (order by experiment, position >= 10000, source, position) as id, *
        from (from metrics semi join wanted using (experiment)
              qualify row_number() over (partition by experiment, lower(metric) order by position, source) = 1)
    """)
    counts = _by_metric(connection, "counts", "visitors, total, if(chosen.per is null, 0, facts.per), squares")
    frequencies = _by_metric(connection, "frequencies", "value, partner, users")
    metrics, past = defaultdict(list), defaultdict(list)
    for key, experiment, name, kind, *rest in connection.execute(
        "select * exclude (source, position) from chosen order by id"
    ).fetchall():
        table = Frequencies(*frequencies[key]) if key in frequencies else None
        metrics[experiment].append(
            MetricFacts(Metric(name, Kind(kind), *rest), Counts(*counts.get(key, NO_ROWS)), table)
        )
    for experiment, *verdict in connection.execute(
        "from past_verdicts semi join wanted using (experiment) order by period, variant, verdict"
    ).fetchall():
        past[experiment].append(PastVerdict(*verdict))
    feeds = connection.execute(
        "select experiment, min(calendar), max(crossovers) from feeds semi join wanted using (experiment) "
        "group by all order by 1"
    ).fetchall()
    return [
        Facts(name, Calendar(calendar), metrics[name], states[name], crossovers, tuple(past[name]))
        for name, calendar, crossovers in feeds
    ]


def _by_metric(connection: Connection, table: str, figures: str) -> dict[int, list[Array]]:
    fetched = connection.execute(f"""
        select id, segment, variant, period, {figures} from {table} as facts
        join chosen on chosen.experiment = facts.experiment and lower(chosen.metric) = lower(facts.metric)
        order by id, period, segment, variant, 5, 6
    """).fetchnumpy()
    keys, *columns = (np.ma.filled(column, np.nan) for column in fetched.values())
    edges = [*np.flatnonzero(np.diff(keys, prepend=-1)), len(keys)]
    return {int(keys[start]): [column[start:end] for column in columns] for start, end in pairwise(edges)}
