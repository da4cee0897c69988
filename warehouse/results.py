"""The results: a cache, rebuilt for each experiment whose fingerprint has changed."""

import json
from collections.abc import Collection, Mapping, Sequence
from math import isfinite

import numpy as np

from liftwatch.model.news import Summary
from liftwatch.model.report import Outcome, Problem, Report
from liftwatch.model.tables import PUBLIC_TABLES
from liftwatch.warehouse.sql import Connection, insert_rows, listed, literal, offer, one

CACHE = {
    "results": """experiment varchar, metric varchar, segment varchar, date date, day integer, variant varchar,
        control varchar, visitors bigint, conversions bigint, mean double, control_visitors bigint,
        control_conversions bigint, control_mean double, lift double, lift_low double, lift_high double,
        p_exact double, p_approx double, p_simulated double, bootstrap_low double, bootstrap_high double,
        prob_better double, prob_best double, credible_low double, credible_high double, expected_loss double,
        shrunk_lift double, verdict varchar, decided_on date""",
    "experiments": "experiment varchar, status varchar, action varchar, winner varchar",
    "checks": 'experiment varchar, "check" varchar, outcome varchar, detail varchar',
    "estimates": (
        "experiment varchar, metric varchar, variant varchar, statistic varchar, value double, low double, high double"
    ),
    "switchpoints": """experiment varchar, metric varchar, variant varchar, series varchar, probability double,
        date varchar, date_low varchar, date_high varchar, before double, after double""",
    "summaries": "experiment varchar, fingerprint varchar, summary varchar",
    "outcomes": (
        "experiment varchar, metric varchar, variant varchar, log_lift double, variance double, last_period double"
    ),
    "outcome_fingerprints": "experiment varchar, fingerprint varchar",
    "problems": "experiment varchar, detail varchar, failed boolean",  # of the last run; or a source's name
}
OUTCOME_TABLES = ("outcomes", "outcome_fingerprints")


def prepare_cache(connection: Connection) -> None:
    """A cache needs no migration: when its shape changes, it starts empty."""
    connection.execute("create table if not exists cache_shape (shape varchar)")
    if one(connection, "from cache_shape") != repr(CACHE):
        for table, columns in CACHE.items():
            connection.execute(f"create or replace table {table} ({columns})")
        connection.execute(f"create or replace table cache_shape as select {literal(repr(CACHE))} as shape")


def fingerprints(connection: Connection, table: str) -> dict[str, str]:
    return dict(connection.execute(f"select experiment, fingerprint from {table}").fetchall())


def discard(
    connection: Connection, experiments: Collection[str], tables: Sequence[str] = (*PUBLIC_TABLES, "summaries")
) -> None:
    if experiments:
        offer(connection, "outdated", {"experiment": list(experiments)})
        for table in tables:
            connection.execute(f"delete from {table} where experiment in (from outdated)")


def save_reports(
    connection: Connection, reports: Sequence[Report], summaries: Sequence[Summary], prints: Mapping[str, str]
) -> None:
    if sum(len(report.results["verdict"]) for report in reports):
        columns = {name: np.concatenate([report.results[name] for report in reports]) for name in reports[0].results}
        offer(connection, "new_results", {name: _finite(values) for name, values in columns.items()})
        dates = listed(f"date '1970-01-01' + {name}::integer as {name}" for name in ("date", "decided_on"))
        connection.execute(f"insert into results by name select * replace ({dates}) from new_results")
    tables: dict[str, list[tuple[object, ...]]] = {
        "experiments": [(report.name, report.status, report.decision.action, report.winner) for report in reports],
        "checks": [(report.name, *check) for report in reports for check in report.checks],
        "estimates": [(report.name, *estimate) for report in reports for estimate in report.estimates],
        "switchpoints": [
            (
                report.name,
                *change[:4],
                *map(report.calendar.text, (change.period, change.low, change.high)),
                change.before,
                change.after,
            )
            for report in reports
            for change in report.changes
        ],
        "summaries": [(summary.name, prints[summary.name], json.dumps(summary)) for summary in summaries],
        "past_verdicts": [
            (report.name, one.variant, one.verdict, one.decided_on)
            for report in reports
            for one in report.metrics[0].comparisons
            if one.decided_on is not None and not report.state.one_look
        ],
    }
    for table, rows in tables.items():
        insert_rows(
            connection,
            table,
            [[None if isinstance(cell, float) and not isfinite(cell) else cell for cell in row] for row in rows],
        )
    connection.execute(
        "delete from past_verdicts where rowid not in (select min(rowid) from past_verdicts "
        "group by experiment, variant, verdict, period)"
    )


def save_outcomes(connection: Connection, outcomes: Sequence[Outcome], prints: Mapping[str, str]) -> None:
    discard(connection, prints, OUTCOME_TABLES)
    insert_rows(connection, "outcomes", outcomes)
    insert_rows(connection, "outcome_fingerprints", list(prints.items()))


def read_outcomes(connection: Connection) -> list[Outcome]:
    return [Outcome(*row) for row in connection.execute("from outcomes order by all").fetchall()]


def read_summaries(connection: Connection) -> list[Summary]:
    joined = one(connection, "select string_agg(summary, ',' order by experiment) from summaries")
    return [Summary(*fields) for fields in json.loads(f"[{joined or ''}]")]


def save_problems(connection: Connection, problems: Sequence[Problem]) -> None:
    connection.execute("delete from problems")
    insert_rows(connection, "problems", problems)


def read_problems(connection: Connection) -> list[Problem]:
    return [Problem(*row) for row in connection.execute("from problems order by all").fetchall()]


def _finite(values: np.ndarray) -> np.ndarray:
    """DuckDB reads NaN as null."""
    return values if values.dtype == object else np.where(np.isfinite(values), values, np.nan)


def warnings(connection: Connection, most: int) -> list[tuple[str, str]]:
    return connection.execute(
        "select experiment, detail from checks where outcome = 'warn' order by experiment, rowid limit ?", [most]
    ).fetchall()
