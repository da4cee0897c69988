"""A Prefect API for as long as a command needs one. Prefect's half-internal names are here and in its process.

The stock temporary server is slow to start, loses task runs, and outlives a killed parent. This one is a
child process that starts while the parent imports Prefect, and ends when its standard input closes.
"""

import gc
import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from liftwatch.errors import Mistake
from liftwatch.files import writing
from liftwatch.progress import say, working

if TYPE_CHECKING:
    from liftwatch.settings.project import Project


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
    command = [sys.executable, "-P", "-m", f"{__name__}_process", str(home)]
    command += [] if ui_port is None else [str(ui_port)]
    finished = threading.Event()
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
            with working("Starting"), few_collections():
                import prefect.flow_engine  # noqa: F401

                if not server.stdout.readline():
                    raise Mistake(f"Prefect's server didn't start. See {log.name}; if {home} is damaged, delete it.")
            threading.Thread(target=_end_with, args=(server, finished, log.name), daemon=True).start()
            yield url
        finally:
            finished.set()
            if server.poll() is None and "prefect" in sys.modules:
                _drain()
            server.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                server.wait(15)
            server.kill()


def _end_with(server: subprocess.Popen[bytes], finished: threading.Event, log: str) -> None:
    """Prefect's client would retry a dead server for minutes, in silence. A run is safe to cut off anywhere."""
    server.wait()
    if not finished.is_set():
        say(f"Prefect's server has stopped; see {log}. Nothing is lost: run the command again.")
        os._exit(1)


@contextmanager
def few_collections() -> Iterator[None]:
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
