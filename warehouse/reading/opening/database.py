"""Running a source's query where the data is, and bringing back its rows."""

import csv
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from typing import Any

import duckdb

from liftwatch.errors import Mistake
from liftwatch.model.calendar import date_of
from liftwatch.settings.secrets import expanded, scrubbed
from liftwatch.warehouse.reading.opening.grid import cell_text, grid_table
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Line, Table, typed_table
from liftwatch.warehouse.sql import OFFLINE, literal, parquet, subquery

BEGINNING = date(1900, 1, 1)
RETRY_AFTER = (1, 3)  # seconds
PASSING = re.compile(
    r"(?i)connection (refused|reset)|closed the connection|starting up|shutting down|too many (conn|cli)"
    r"|is locked|set lock|deadlock"
)
# Quoted text and comments are matched only to be passed over.
PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--.*|/\*(?s:.*?)\*/|:(since|until)\b|::?""")
DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}
LONGEST_CELL = 10_000  # no label or figure is longer, though a payload beside them may be


def parameters(query: str) -> set[str]:
    return set(PARAMETER.findall(query)) - {""}


def query_table(stage: Stage, query: str, label: str) -> Table:
    # A day early, since a query that cuts days on another clock cuts its first one short.
    days = {"since": stage.since - timedelta(1) if stage.since else BEGINNING, "until": date_of(stage.today)}
    span = {name: days[name] for name in parameters(query)}
    url_setting = stage.source.url or ""
    url, waits = expanded(url_setting), iter(RETRY_AFTER)
    fetch = _from_duckdb if url.startswith("duckdb:///") else _from_sqlalchemy
    while True:
        try:
            return _within(stage.source.timeout, lambda on_cancel: fetch(stage, url, query, span, label, on_cancel))
        except ModuleNotFoundError as error:
            extra = EXTRAS.get(error.name or "")
            package = f'"liftwatch[{extra}]"' if extra else error.name
            raise Mistake(f"{label}: the database driver is missing. Run: pip install {package}") from None
        except TimeoutError:
            raise Mistake(
                f"{label}: no answer in {stage.source.timeout:g} seconds. Narrow the query, or raise `timeout`."
            ) from None
        except Exception as error:  # each driver has its own errors, and any of them may quote the password
            passing = getattr(error, "connection_invalidated", False) or PASSING.search(
                str(getattr(error, "orig", error))
            )
            reason = scrubbed(str(getattr(error, "orig", None) or error), url_setting).strip().split("\n")[0]
        if not passing or (wait := next(waits, None)) is None:
            raise Mistake(f"{label}: {reason.rstrip('.')}. Check the source's `url` and query.")
        time.sleep(wait)


OnCancel = Callable[[Callable[[], object]], None]


def _within(seconds: float, work: Callable[[OnCancel], Table]) -> Table:
    """No timeout works on every driver, so the work runs in a thread that can be left behind."""
    outcome: list[Table | Exception] = []
    cancellers: list[Callable[[], object]] = []

    def attempt() -> None:
        try:
            outcome.append(work(cancellers.append))
        except Exception as error:
            outcome.append(error)

    (thread := threading.Thread(target=attempt, daemon=True)).start()
    thread.join(seconds)
    if not outcome:
        for cancel in cancellers:
            with suppress(Exception):
                cancel()
        thread.join(2)
        raise TimeoutError
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _from_duckdb(
    stage: Stage, url: str, query: str, span: Mapping[str, date], label: str, on_cancel: OnCancel
) -> Table:
    path, result = stage.folder / url.removeprefix("duckdb:///"), stage.new_file()
    text = PARAMETER.sub(lambda found: f"${found[1]}" if found[1] else found[0], query)
    with duckdb.connect(path, read_only=True, config=OFFLINE) as connection:
        on_cancel(connection.interrupt)
        connection.execute(f"set timezone = {literal(stage.settings.timezone)}")
        connection.execute(f"copy {subquery(text)} to {literal(result)} (format parquet)", span)
    return typed_table(stage.connection, parquet(result), label, label)


def _from_sqlalchemy(
    stage: Stage, url: str, query: str, span: Mapping[str, date], label: str, on_cancel: OnCancel
) -> Table:
    import sqlalchemy

    # SQLAlchemy would take ":b" in quotes for a parameter, and pass over ":since::date".
    text = PARAMETER.sub(lambda found: f"{found[0]} " if found[1] else found[0].replace(":", "\\:"), query)
    days = [sqlalchemy.bindparam(name, day, sqlalchemy.Date) for name, day in span.items()]
    result = stage.new_file()
    with _connected(stage, url) as connection, result.open("w", encoding="utf-8", newline="") as file:
        on_cancel(_canceller(connection))
        found = connection.execution_options(yield_per=20_000).execute(sqlalchemy.text(text).bindparams(*days))
        names = list(found.keys())
        csv.writer(file).writerows([cell_text(cell)[:LONGEST_CELL] for cell in row] for row in found)

    def rows() -> Iterator[Line]:
        with result.open(encoding="utf-8", newline="") as file:
            yield from enumerate(csv.reader(file), 1)

    table = grid_table(stage, rows, label, label, "typed", names=names)
    assert table
    return table


@contextmanager
def _connected(stage: Stage, text: str) -> Iterator[Any]:
    """Never committed, so a query can't change the source."""
    import sqlalchemy

    url = sqlalchemy.make_url(text)
    url = url.set(drivername=DRIVERS.get(url.drivername, url.drivername))
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        # Read-only, or a mistyped path would make an empty database.
        url = url.set(database=(stage.folder / url.database).resolve().as_uri(), query={"mode": "ro", "uri": "true"})
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
        if connection.dialect.name == "postgresql":  # so that `time::date` is the project's day
            connection.exec_driver_sql(f"set timezone to {literal(stage.settings.timezone)}")
        elif connection.dialect.name in ("mysql", "mariadb"):  # which commit some statements by themselves
            connection.exec_driver_sql("set session transaction read only")
        yield connection


def _canceller(connection: Any) -> Callable[[], object]:
    driver = connection.connection.dbapi_connection

    def kill() -> None:
        with connection.engine.connect() as second:
            second.exec_driver_sql(f"kill query {driver.thread_id()}")

    if hasattr(driver, "thread_id"):  # MySQL's drivers can't cancel
        return kill
    return getattr(driver, "cancel", None) or getattr(driver, "interrupt", lambda: None)
