"""The five public tables, for people and programs."""

import tempfile
from pathlib import Path
from typing import Any

from liftwatch.model.tables import FORMULA, INERT, PUBLIC_TABLES
from liftwatch.warehouse.sql import Connection, identifier, listed, literal


def as_json(connection: Connection, *, all_days: bool) -> bytes:
    tables = (
        f'"{table}":'.encode() + _copied(connection, _query(table, all_days), "format json, array true").strip()
        for table in PUBLIC_TABLES
    )
    return b"{" + b",\n".join(tables) + b"}\n"


def as_csv(connection: Connection, table: str, *, all_days: bool) -> bytes:
    columns = [(identifier(name), kind) for name, kind, *_ in connection.execute(f"describe {table}").fetchall()]
    inert = listed(
        f"regexp_replace({name}, {literal(FORMULA.pattern)}, {literal(INERT)}) as {name}" if kind == "VARCHAR" else name
        for name, kind in columns
    )
    return _copied(connection, f"select {inert} from ({_query(table, all_days)})", "format csv, header")


def as_parquet(connection: Connection, table: str, *, all_days: bool) -> bytes:
    return _copied(connection, _query(table, all_days), "format parquet")


def as_frame(connection: Connection, table: str, *, all_days: bool) -> Any:
    return connection.execute(_query(table, all_days)).df()


def _query(table: str, all_days: bool) -> str:
    last_day = "qualify day is not distinct from max(day) over (partition by experiment)"
    # Within an experiment, rows stay in the order they were made: the primary metric first.
    return f"from {table} {last_day if table == 'results' and not all_days else ''} order by experiment, rowid"


def _copied(connection: Connection, query: str, options: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table"
        connection.execute(f"copy ({query}) to {literal(path)} ({options})")
        return path.read_bytes()
