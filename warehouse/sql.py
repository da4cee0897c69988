"""Small tools for writing SQL."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

Connection = duckdb.DuckDBPyConnection
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False}


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(parts: Iterable[str]) -> str:
    return ", ".join(parts)


def parquet(path: Path, *, partitioned: bool = False) -> str:
    """Unless told not to, DuckDB makes a column of any folder named as "team=growth"."""
    return f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = {partitioned})"


def subquery(query: str) -> str:
    """A user's query in brackets, where a second statement is a syntax error."""
    return "(" + re.sub(r";(\s|;|--.*|/\*.*?\*/)*\Z", "", query) + "\n)"


def one(connection: Connection, query: str, parameters: Sequence[Any] = ()) -> Any:
    """The first value of the first row, or None."""
    row = connection.execute(query, parameters).fetchone()
    return row[0] if row else None


def offer(connection: Connection, name: str, columns: Mapping[str, Any]) -> None:
    """Makes Python columns readable as a view, which is far quicker than inserting row by row."""
    connection.register(
        name, {key: np.asarray(values, getattr(values, "dtype", object)) for key, values in columns.items()}
    )


def insert_rows(connection: Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        columns = {
            f"c{index}": [None if cell is None else str(cell) for cell in cells]
            for index, cells in enumerate(zip(*rows, strict=True))
        }
        offer(connection, "new_rows", columns)
        connection.execute(f"insert into {table} select * from new_rows")
