"""The commands that start other processes: the private API, the schedule and Dask."""

import asyncio
import signal
import socket
import subprocess
import urllib.request
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from itertools import islice

import psutil
import pytest
from cronsim import CronSim

from benchmarks.projects import LAST_DAY, counts, write_project
from liftwatch.settings import Settings
from tests.flows.days import EVEN
from tests.helpers import Folder, cli, command, day, eventually, free_port


def leftovers(folder):
    return [
        one for one in psutil.process_iter(["cmdline", "status"]) if str(folder) in " ".join(one.info["cmdline"] or [])
    ]


def test_a_run_is_quiet_calls_nobody_and_leaves_no_process(tmp_path):
    # Neither the folder's name nor a damaged history may stop it.
    project = Folder(tmp_path := tmp_path / "experiment=a%2Fb")
    project.write([EVEN])
    (history := tmp_path / ".liftwatch" / "prefect").mkdir(parents=True)
    (history / f"history-{version('prefect')}.db").write_bytes(b"SQLite format 3\0" + bytes(200))
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        done = cli(
            "run",
            "--date",
            day(1),
            cwd=tmp_path,
            env=dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), address)
            | {"DO_NOT_TRACK": "0"},
        )
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert [line.split()[0] for line in done.stderr.splitlines() if not line.endswith(" s")] == ["web:", "Wrote"]
    assert leftovers(tmp_path) == []
    assert project.query("select distinct experiment from counts") == [("web",)]


def test_the_private_api_does_not_outlive_a_killed_run(tmp_path):
    Folder(tmp_path).write([EVEN])
    with subprocess.Popen(command("run"), cwd=tmp_path) as run:
        eventually(lambda: leftovers(tmp_path))
        run.kill()
    eventually(lambda: not leftovers(tmp_path))


def test_the_schedule_ends_at_once_if_its_server_dies(tmp_path):
    Folder(tmp_path).write([EVEN])
    with subprocess.Popen(command("schedule", "--port", 0), cwd=tmp_path, stderr=subprocess.PIPE, text=True) as one:
        next(line for line in one.stderr if line.startswith("Running on the schedule"))
        psutil.Process(one.pid).children()[0].kill()
        assert one.wait(30) == 1
        assert "server has stopped" in one.stderr.read()


def test_the_users_own_server_is_used_or_named(project, prefect_server):
    from prefect import get_client

    project.write([EVEN])
    cli("run", cwd=project.path, env=prefect_server)
    with get_client(sync_client=True) as client:
        assert str(project.path) in [
            run.parameters["project"] for run in client.read_flow_runs(limit=5, sort="START_TIME_DESC")
        ]
    nobody = {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api", "PREFECT_CLIENT_MAX_RETRIES": "0"}
    assert "no Prefect server answers" in cli("run", cwd=project.path, env=nobody, status=2).stderr
    stranger = prefect_server | {"PREFECT_API_AUTH_STRING": "not:it"}
    assert "answers 401" in cli("run", cwd=project.path, env=stranger, status=2).stderr


def test_the_schedule_fires_and_stops_on_sigterm(project):
    from liftwatch.flows.daily import daily

    project.configure(top='schedule = "* * * * *"')
    project.write([EVEN], first=(datetime.now(UTC).date() - timedelta(1) - day(0)).days)
    daily(str(project.path))  # so nothing is owed, and only the schedule can start a run
    (index := project.path / "site" / "index.html").unlink()
    port = free_port()
    with subprocess.Popen(
        command("schedule", "--port", port), cwd=project.path, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            eventually(index.exists, 150)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/") as ui:
                assert b"Prefect" in ui.read()
            children = psutil.Process(server.pid).children(recursive=True)
        finally:
            for process in (server, psutil.Process(server.pid).children()[0]):  # as systemd does
                process.send_signal(signal.SIGTERM)
        assert "Traceback" not in server.communicate(timeout=60)[1]
    assert server.returncode == 0
    assert psutil.wait_procs(children, timeout=10)[1] == []


def test_what_is_owed_survives_daylight_saving(project):
    from liftwatch.flows.schedule import is_owed
    from liftwatch.settings.project import read_project

    project.configure(top='timezone = "Europe/Berlin"\nschedule = "30 2 * * *"')
    project.write([EVEN])
    settings = read_project(project.path)
    # On 29 March 2026 02:30 never comes, and on 25 October it comes twice.
    for change in (datetime(2026, 3, 29, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)):
        project.run((change.date() - day(0)).days - 2)
        reported = []
        for now in (change + timedelta(minutes=30 * step) for step in range(-2, 8)):
            if is_owed(settings, now):
                reported.append(project.run((now.date() - day(0)).days - 1).day)
        assert reported == [change.date() - timedelta(1)]


@pytest.mark.parametrize("cron", ["0 7 * * *", "30 6 * JUL MON-FRI", "0 7 */2 * 1-5", "0 7 1,15 * 1", "0 7 L * *"])
def test_prefect_fires_when_cron_would(cron):
    from prefect.server.schemas.schedules import CronSchedule

    from liftwatch.flows.schedule import prefect_schedule

    own, start = prefect_schedule(Settings(schedule=cron)), datetime(2026, 3, 2, tzinfo=UTC)
    fired = asyncio.run(CronSchedule(cron=own.cron, timezone=own.timezone, day_or=own.day_or).get_dates(20, start))
    assert fired == list(islice(CronSim(cron, start), 20))


@pytest.mark.parametrize("cron", ["0 0 7 * * *", "0 7 LW * *", "0 7 * * 5L", "0 7 * * 1/2", "0 7-7 * * *"])
def test_a_schedule_that_prefect_would_misread_is_refused(cron):
    with pytest.raises(ValueError, match="write"):
        Settings(schedule=cron)


def test_a_backfill_on_dask_gives_identical_results(project, tmp_path):
    from distributed import LocalCluster

    other = Folder(tmp_path / "other")
    for folder in (project, other):
        write_project(folder.path, web=counts(130, 3))
    project.backfill((LAST_DAY - day(0)).days)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        cli("backfill", "--to", LAST_DAY, "--dask", cluster.scheduler_address, cwd=other.path)
        assert cluster.scheduler.n_tasks >= 14
    assert (other.exported(), other.site()) == (project.exported(), project.site())


def test_an_interrupted_backfill_resumes(project, monkeypatch):
    from liftwatch.refresh import batches

    write_project(project.path, web=counts(130, 2))
    saved, save, faults = [], batches.save, [OSError("interrupted")]

    def save_until_interrupted(warehouse, batch, *results):
        if len(saved) == 1 and faults:
            raise faults.pop()
        saved.append(len(batch.states))
        save(warehouse, batch, *results)

    monkeypatch.setattr(batches, "save", save_until_interrupted)
    with pytest.raises(OSError, match="interrupted"):
        project.backfill(28)
    assert len(project.backfill(28).summaries) == sum(saved) == 130
