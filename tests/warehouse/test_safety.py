"""Nothing is lost: locks, kills, full disks and formats."""

import gzip
import os
import resource
import subprocess
from pathlib import Path

import duckdb
import pytest

from benchmarks.kills import survives_kills
from liftwatch import Mistake
from liftwatch.settings.project import read_project
from liftwatch.warehouse import connection
from tests.helpers import cli, command, day

EVEN = [(50, 1000), (50, 1000)]


@pytest.fixture
def loaded(project):
    project.write([EVEN] * 2)
    project.run(2)
    return project


def test_a_second_run_waits_and_then_names_the_cause(loaded):
    with connection.sole_writer(read_project(loaded.path)):
        assert (
            "another Liftwatch run"
            in cli("forget", "web", cwd=loaded.path, env={"LIFTWATCH_WAIT": "0.2"}, status=2).stderr
        )


def test_a_notebook_that_holds_the_warehouse_is_named(loaded):
    with duckdb.connect(loaded.path / "warehouse.duckdb", read_only=True):
        message = cli("forget", "web", cwd=loaded.path, env={"LIFTWATCH_WAIT": "0.2"}, status=2).stderr
    assert f"PID {os.getpid()}" in message
    assert "notebook" in message


def test_a_kill_at_any_moment_loses_nothing(tmp_path, prefect_server):
    assert survives_kills(tmp_path, kills=3, variables=prefect_server) == 3


def test_a_full_disk_gets_a_message_and_loses_nothing(loaded, prefect_server):
    before = loaded.exported()
    loaded.write([EVEN] * 300)
    done = subprocess.run(
        command("run", "--date", day(300)),
        cwd=loaded.path,
        env=os.environ | prefect_server,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert (done.returncode, "free space" in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
    assert loaded.exported() == before


def test_a_damaged_block_gets_a_message(loaded):
    whole = (path := loaded.path / "warehouse.duckdb").read_bytes()
    path.write_bytes(whole[:12_288] + bytes(byte ^ 1 for byte in whole[12_288:]))
    with pytest.raises(Mistake, match="restore a copy"):
        loaded.run(2)


def test_a_folder_that_cannot_be_written_gets_a_message(loaded):
    assert (
        "can't be written"
        in cli("report", "counts.csv", "--out", "counts.csv/report", cwd=loaded.path, status=2).stderr
    )


@pytest.mark.parametrize("version", range(1, len(connection.MIGRATIONS) + 1))
def test_every_format_opens_whole(project, version):
    fixture = Path(__file__).parent / "formats" / f"{version}.duckdb.gz"
    (project.path / "warehouse.duckdb").write_bytes(gzip.decompress(fixture.read_bytes()))
    project.run(9)
    figures = [
        (one["experiment"], one["visitors"], one["mean"], one["verdict"])
        for one in project.exported(all_days=False)["results"]
    ]
    assert figures == [("shop", 2, 15, "inconclusive"), ("web", 8000, 0.09, "better")]
    assert "to ship" not in project.mail(9)  # it remembers what was sent


def test_a_migration_follows_a_backup_and_is_all_or_nothing(loaded, tmp_path, monkeypatch):
    before, current = loaded.stored(), len(connection.MIGRATIONS)
    monkeypatch.setattr(connection, "MIGRATIONS", [*connection.MIGRATIONS, step := tmp_path / "next.sql"])
    step.write_text("delete from counts; select error('interrupted')")
    with pytest.raises(duckdb.Error, match="interrupted"):
        loaded.run(2)
    assert loaded.stored() == before
    step.write_text("create table added (note varchar)")
    loaded.run(2)
    assert loaded.stored() == before | {"added": [], "warehouse_format": [(current + 1,)]}
    with duckdb.connect(loaded.path / f"warehouse.format-{current}.bak") as backup:
        assert backup.execute("from counts order by all").fetchall() == before["counts"]
    assert "Upgrade Liftwatch" in cli("export", cwd=loaded.path, status=2).stderr


def test_older_duckdb_tools_can_open_the_warehouse(loaded):
    loaded.run(3)
    assert loaded.query("select tags.storage_version from duckdb_databases() where path is not null") == [("v1.0.0+",)]


def test_someone_elses_database_is_left_alone(project):
    duckdb.connect(project.path / "warehouse.duckdb").execute("create table mine (x int)").close()
    with pytest.raises(Mistake, match="not a Liftwatch warehouse"):
        project.run(1)
    assert project.query("show tables") == [("mine",)]
