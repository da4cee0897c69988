"""The private Prefect API's own process. It prints its port, then "ready", and ends when its input closes."""

import gc
import logging
import os
import socket
import sqlite3
import sys
import threading
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from liftwatch.flows.server import few_collections

SERVER_SETTINGS = {
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "5000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
}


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
    gc.set_threshold(50_000)  # Prefect builds its models on first use, which frees little
    with few_collections():
        import uvicorn
        from prefect.server.api.server import create_app

        _create(database)
        app = create_app(ephemeral=ui_port is None)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))

    server.handle_exit = lambda *_: None  # type: ignore[method-assign]  # a supervisor signals both; the parent leads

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
