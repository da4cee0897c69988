"""From people and their deeds to the staged `counts` and `frequencies`."""

from itertools import pairwise

from liftwatch.model.facts import Kind, Metric, overlap_name
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.staging import Stage, each_segment, segment_columns
from liftwatch.warehouse.sql import literal


def tally(stage: Stage, metrics: list[Metric], segments: list[str]) -> list[Metric]:
    """Returns the overlaps of funnel steps that it counted too."""
    for index, metric in enumerate(metrics):
        (_count_rate if metric.kind is Kind.RATE else _count_values)(stage, metric, index, metric.window, segments)
    return _count_overlaps(stage, metrics, segments)


def _insert_counts(stage: Stage, name: str, segments: list[str], rows: str, per: bool) -> None:
    """`rows` has a person's labels, a day, and what they add on it."""
    stage.connection.execute(f"""
        insert into counts
        with daily as (
            select experiment, variant{segment_columns(segments)}, day,
                   sum(visitors) as visitors, sum(total) as total, sum(per) as per
            from ({rows}) group by all
        )
        select experiment, {literal(name)}, segment, variant, day,
               sum(visitors), sum(total), {"sum(per)" if per else "null"}, null
        from (select *, {each_segment(segments)} as segment from daily) group by all
    """)


def _firsts(column: str) -> str:
    return f"(select person, min({column}) as first from deeds where {column} is not null group by all)"


def _count_rate(stage: Stage, metric: Metric, index: int, window: int, segments: list[str]) -> None:
    who = f"experiment, variant{segment_columns(segments)}"
    day = f"period + {window}" if window else "first"
    parts = [f"select {who}, period + {window} as day, 1 as visitors, 0 as total, 0 as per from people"]
    parts += [
        f"select {who}, {day}, 0, {int(side == 'y')}, {int(side == 'x')} from {_firsts(f'{side}{index}')} "
        "join people on person = people.rowid"
        for side in "yx"[: 1 + bool(metric.per)]
    ]
    _insert_counts(stage, metric.name, segments, " union all ".join(parts), bool(metric.per))


def _count_values(stage: Stage, metric: Metric, index: int, window: int, segments: list[str]) -> None:
    """Everyone enters at 0. On a day that adds to their value, they leave the old value for the new."""
    who = f"experiment, variant{segment_columns(segments)}"
    covariate = f"coalesce(z{index}, 0)" if metric.covariate else "0"
    # Rounding keeps the order of addition, which threads vary, out of the stored values.
    stage.connection.execute(f"""
        create or replace table moves as
        with running as (
            select person, value_day,
                   round(sum(y{index}) over so_far, 9) as value, round(sum(x{index}) over so_far, 9) as per
            from deeds where y{index} <> 0 or x{index} <> 0 window so_far as (partition by person order by value_day)
        ), steps as (
            select {who}, {f"period + {window}" if window else "value_day"} as day, value, per + {covariate} as partner,
                   lag(value, 1, 0) over earlier as old_value, lag(per, 1, 0) over earlier + {covariate} as old_partner
            from running join people on person = people.rowid window earlier as (partition by person order by value_day)
        )
        select {who}, day, value, partner, sum(users) as users from (
            select {who}, period + {window} as day, 0::double as value, {covariate}::double as partner, 1 as users
            from people
            union all
            select {who}, day, unnest([value, old_value]), unnest([partner, old_partner]), unnest([1, -1]) from steps
        ) group by all having sum(users) <> 0;

        insert into frequencies
        select experiment, {literal(metric.name)}, segment, variant, day, value, partner, sum(users)
        from (select *, {each_segment(segments)} as segment from moves) group by all having sum(users) <> 0
    """)
    # The analysis takes its sums from the frequencies. These show on which days there is data, and whether it changed.
    thousandths = "users::bigint * round(value * 1e3)::hugeint"
    moved = f"select {who}, day, users as visitors, {thousandths} as total, 0 as per from moves"
    _insert_counts(stage, metric.name, segments, moved, per=False)
    stage.connection.execute("update counts set total = total / 1e3 where metric = ?", [metric.name])


def _count_overlaps(stage: Stage, metrics: list[Metric], segments: list[str]) -> list[Metric]:
    """For each pair of funnel steps, the people who reached both."""
    rates = {folded(metric.name): index for index, metric in enumerate(metrics) if metric.kind is Kind.RATE}
    pairs = {
        (folded(a), folded(b))
        for plan in stage.settings.plans
        for a, b in pairwise(plan.funnel)
        if folded(a) in rates and folded(b) in rates
    }
    who, overlaps = f"experiment, variant{segment_columns(segments)}", []
    for step, next_step in sorted(pairs):
        window = max(metrics[rates[name]].window for name in (step, next_step))
        day = f"period + {window}" if window else "greatest(a.first, b.first)"
        rows = f"""
            select {who}, {day} as day, 0 as visitors, 1 as total, 0 as per
            from {_firsts(f"y{rates[step]}")} as a join {_firsts(f"y{rates[next_step]}")} as b using (person)
            join people on person = people.rowid
            union all select distinct {who}, period + {window}, 0, 0, 0 from people
        """
        _insert_counts(stage, overlap_name(step, next_step), segments, rows, per=False)
        overlaps.append(Metric(overlap_name(step, next_step), Kind.OVERLAP, per_user=True, window=window))
    return overlaps
