"""A Prefect API for as long as a command needs one. Prefect's half-internal names are all in this file.

The stock temporary server is slow to start, loses task runs, and outlives a killed parent. This one is a
child process that starts while the parent imports Prefect, and ends when its standard input closes.
"""

import gc
import logging
import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from liftwatch.errors import Mistake
from liftwatch.files import writing
from liftwatch.progress import working

if TYPE_CHECKING:
    from liftwatch.settings.project import Project

SERVER_SETTINGS = {
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "5000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
}


@contextmanager
def prefect_api(project: "Project", *, verbose: bool, ui_port: int | None = None) -> Iterator[str]:
    """Yields the API's URL: the user's own if PREFECT_API_URL is set. Enter it before importing Prefect."""
    if not verbose:
        os.environ.update(
            PREFECT_LOGGING_LEVEL="CRITICAL",
            PREFECT_LOGGING_INTERNAL_LEVEL="CRITICAL",
            PREFECT_SERVER_LOGGING_LEVEL="CRITICAL",
        )
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(
            filter(None, [os.environ.get(name) or os.environ.get(name.swapcase()), "127.0.0.1,localhost"])
        )
    if url := os.environ.get("PREFECT_API_URL"):
        _require_reachable()
        yield url
        return
    with writing(home := project.make_scratch("prefect")):
        log = (home / "server.log").open("w")
    os.environ["PREFECT_HOME"] = str(home)
    if ui_port is None:  # only this command has any business with it
        os.environ["PREFECT_API_AUTH_STRING"] = os.environ["PREFECT_SERVER_API_AUTH_STRING"] = (
            f"liftwatch:{secrets.token_hex()}"
        )
    command = [sys.executable, "-P", "-m", __name__, str(home), *([] if ui_port is None else [str(ui_port)])]
    with (
        log,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else log,
            start_new_session=True,
        ) as server,
    ):
        assert server.stdin and server.stdout
        try:
            if not (port := server.stdout.readline().strip()):
                raise Mistake(f"Prefect's server can't listen on port {ui_port}. Choose another with --port.")
            os.environ["PREFECT_API_URL"] = url = f"http://127.0.0.1:{int(port)}/api"
            with working("Starting"), _few_collections():
                import prefect.flow_engine  # noqa: F401

                if not server.stdout.readline():
                    raise Mistake(f"Prefect's server didn't start. See {log.name}; if {home} is damaged, delete it.")
            yield url
        finally:
            if server.poll() is None and "prefect" in sys.modules:
                _drain()
            server.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                server.wait(15)
            server.kill()


@contextmanager
def _few_collections() -> Iterator[None]:
    """Imports make many objects and free none, so collecting garbage during them only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _require_reachable() -> None:
    from prefect import get_client
    from prefect.exceptions import PrefectHTTPStatusError

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise Mistake(
                f"PREFECT_API_URL is set, but no Prefect server answers there ({type(error).__name__}). "
                "Start it, or unset the variable."
            )
        try:
            client.api_version()  # the health check needs no login
        except PrefectHTTPStatusError as refusal:
            raise Mistake(
                f"The Prefect server at PREFECT_API_URL answers {refusal.response.status_code}. Set "
                "PREFECT_API_AUTH_STRING or PREFECT_API_KEY if it needs a login, or unset the variable."
            ) from None


def _drain() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        logging.getLogger(worker.__name__).setLevel(logging.ERROR)  # it warns that it is still busy
        worker.drain_all(timeout=10)


def _serve(home: Path, ui_port: int | None) -> None:
    listener = socket.create_server(("127.0.0.1", ui_port or 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    print(port := listener.getsockname()[1], flush=True)
    database = home / f"history-{version('prefect')}.db"  # one for each version, so none ever needs migrating
    os.environ.update(
        SERVER_SETTINGS,
        PREFECT_API_URL=f"http://127.0.0.1:{port}/api",
        PREFECT_SERVER_DATABASE_CONNECTION_URL=_url("sqlite+aiosqlite", database),
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://127.0.0.1:{port}",
    )
    with _few_collections():
        import uvicorn
        from prefect.server.api.server import create_app

        _create(database)
        app = create_app(ephemeral=ui_port is None)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))

    def follow_parent() -> None:
        sys.stdin.read()
        logging.disable()  # stopping may cancel a flush of task runs, which Prefect logs as an error and then repeats
        server.should_exit = True
        threading.Timer(10, os._exit, [1]).start()

    threading.Thread(target=follow_parent, daemon=True).start()
    print("ready", flush=True)
    server.run([listener])
    os._exit(0)


def _url(driver: str, database: Path) -> str:
    from sqlalchemy import URL

    return URL.create(driver, database=str(database)).render_as_string()


def _is_whole(database: Path) -> bool:
    """A damaged history must not stop the report."""
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=rw", uri=True)) as connection:
            return bool(connection.execute("select count(*) from flow_run").fetchone())
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY


def _create(database: Path) -> None:
    """Straight from the models, which takes a tenth of the time of Prefect's migrations."""
    if database.exists():
        if _is_whole(database):
            return
        for part in database.parent.glob(f"{database.name}*"):
            part.unlink()
    import sqlalchemy
    from prefect.server.database.orm_models import Base

    draft = database.with_suffix(f".{os.getpid()}")
    with sqlalchemy.create_engine(_url("sqlite", draft), poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql("pragma synchronous = off")
        for table in Base.metadata.tables.values():
            connection.execute(sqlalchemy.schema.CreateTable(table))
            for index in table.indexes:  # some are declared twice, which `create_all` can't take
                connection.execute(sqlalchemy.schema.CreateIndex(index, if_not_exists=True))
    draft.replace(database)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
