"""Opening the warehouse: one writer at a time, short connections, and forward-only migrations."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from liftwatch.errors import Mistake
from liftwatch.files import writing
from liftwatch.progress import working
from liftwatch.settings.project import Project
from liftwatch.warehouse.results import prepare_cache
from liftwatch.warehouse.sql import OFFLINE, Connection, literal, one

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


class Unavailable(Mistake):
    """The warehouse itself can't be used, whichever source is being loaded."""


def _patience() -> float:
    return float(os.environ.get("LIFTWATCH_WAIT", 30))


class Warehouse:
    """A DuckDB file, or with no path a database in memory."""

    def __init__(self, path: Path | None = None, scratch: Path | None = None) -> None:
        self.path, self.scratch = path, scratch
        # Starting DuckDB takes far longer than attaching a file to it.
        self._engine = duckdb.connect(config=OFFLINE | ({"temp_directory": f"{path}.tmp"} if path else {}))
        if not path:
            _migrate(self._engine, 0)
            prepare_cache(self._engine)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._connected(read_only=True) as connection:
            _format_of(connection, self.path)
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._connected(read_only=False) as connection:
            connection.begin()
            yield connection
            connection.commit()  # closing without this rolls back

    @contextmanager
    def _connected(self, *, read_only: bool) -> Iterator[Connection]:
        try:
            with _attached(self._engine, self.path, read_only), self._engine.cursor() as connection:
                yield connection.execute("use warehouse") if self.path else connection
        except duckdb.Error as error:
            of_the_file = (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException)
            if not isinstance(error, of_the_file) and "corrupt" not in str(error).lower():
                raise
            raise Unavailable(
                f"{self.path}: {str(error).splitlines()[0]} Check the free space and the folder's permissions; "
                "if the file is damaged, restore a copy."
            ) from None


@contextmanager
def sole_writer(project: Project) -> Iterator[Warehouse]:
    """Takes the project's lock, which the system frees if the process dies, and brings the format up to date."""
    from filelock import FileLock, Timeout

    path, scratch = project.warehouse, project.make_scratch("reading")
    lock = scratch.with_name("lock")
    held = FileLock(lock)
    try:
        with writing(lock), working("Waiting for another run"):
            try:
                held.acquire(timeout=_patience())
            except Timeout:
                raise Mistake(f"{path}: another Liftwatch run is using this project. Try again when it ends.") from None
        with writing(scratch):
            for leftover in scratch.iterdir():  # a killed run may have left a source's rows
                shutil.rmtree(leftover, ignore_errors=True)
        _upgrade(warehouse := Warehouse(path, scratch), path)
        yield warehouse
    finally:
        held.release()


def _upgrade(warehouse: Warehouse, path: Path) -> None:
    if not path.exists():
        draft = path.with_name(f".{path.name}.liftwatch")  # so that a kill never leaves half a warehouse
        with writing(path):
            for leftover in (draft, draft.with_name(f"{draft.name}.wal")):
                leftover.unlink(missing_ok=True)
            with Warehouse(draft).transaction() as connection:
                _migrate(connection, 0)
            draft.replace(path)
    with warehouse.transaction() as connection:
        found = _format_of(connection, path)
    if found < len(MIGRATIONS):
        with writing(backup := path.with_name(f"{path.stem}.format-{found}.bak")):
            shutil.copyfile(path, backup)
    with warehouse.transaction() as connection:
        _migrate(connection, found)
        prepare_cache(connection)


def _migrate(connection: Connection, found: int) -> None:
    for number, migration in enumerate(MIGRATIONS[found:], start=found + 1):
        connection.execute(migration.read_text(encoding="utf-8"))
        connection.execute(f"create or replace table warehouse_format as select {number} as version")


def _format_of(connection: Connection, path: Path | None) -> int:
    try:
        found = int(one(connection, "select version from warehouse_format"))
    except duckdb.CatalogException:
        raise Unavailable(
            f"{path}: this is not a Liftwatch warehouse. Move it away, and Liftwatch makes one."
        ) from None
    if found > len(MIGRATIONS):
        raise Unavailable(f"{path}: its format, {found}, is newer than this Liftwatch reads. Upgrade Liftwatch.")
    return found


@contextmanager
def _attached(engine: Connection, path: Path | None, read_only: bool) -> Iterator[None]:
    if path:
        # A new file is made so that DuckDB 1.x tools can open it.
        writable = "read_write" if path.exists() else "storage_version 'v1.0.0'"
        _attach(engine, path, "read_only" if read_only else writable)
    try:
        yield
    finally:
        engine.execute("detach database if exists warehouse")


def _attach(engine: Connection, path: Path, options: str) -> None:
    deadline = time.monotonic() + _patience()
    with working(f"Waiting for {path.name}"):
        while True:
            try:
                engine.execute(f"attach {literal(path)} as warehouse (type duckdb, {options})")
                return
            except duckdb.IOException as error:
                if "lock" not in str(error).lower().replace(str(path).lower(), ""):
                    raise
                if time.monotonic() > deadline:
                    holder = str(error).partition("held in ")[2].partition(")")[0]
                    raise Unavailable(
                        f"{path}: another program{f', {holder}),' if holder else ''} has it open, "
                        "such as a notebook or a DuckDB shell. Close that connection and try again."
                    ) from None
                time.sleep(0.1)
