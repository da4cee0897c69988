import getpass
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pytest
import sqlalchemy

from liftwatch.warehouse.reading.opening import database
from tests.helpers import cli, daily_frame, day, free_port, program

EVEN, PASSWORD = [(50, 1000), (50, 1000)], "hunter2-sesame"
KINDS = ["sqlite", "duckdb", "postgres", "mariadb"]
QUERY = "select * from counts where date between :since and :until"


@pytest.fixture(scope="module")
def postgres():
    """A server of our own on loopback. PostgreSQL refuses to run as root."""
    tools = Path(program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    user, port = "nobody" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def tool(name, *arguments):
            subprocess.run(
                [tools / name, "-D", "data", *arguments], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        tool("initdb", "-U", "reader", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        tool("pg_ctl", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k ''", "start")
        yield f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"
        tool("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="module")
def mariadb(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mariadb"), free_port()
    options = ["--no-defaults", f"--datadir={folder}", f"--user={getpass.getuser()}", "--skip-grant-tables"]
    options += [f"--port={port}", "--bind-address=127.0.0.1", "--socket=socket", "--innodb-log-file-size=4M"]
    (folder / "shop").mkdir()
    with subprocess.Popen([program("mariadbd", "/usr/sbin"), *options], stderr=subprocess.PIPE, text=True) as server:
        assert any("ready for connections" in line for line in server.stderr)
        yield f"mariadb://reader@127.0.0.1:{port}/shop"
        server.kill()


def engine(url):
    kind, _, rest = url.partition(":")
    return sqlalchemy.create_engine(f"{database.DRIVERS.get(kind, kind)}:{rest}", poolclass=sqlalchemy.NullPool)


def address(request, kind):
    return request.getfixturevalue(kind) if kind in ("postgres", "mariadb") else f"{kind}:///source.db"


def connect(project, url, query=QUERY, more=""):
    project.configure(more, f'[sources.web]\nurl = "{url}"\nquery = """{query}"""')


@pytest.mark.parametrize("kind", KINDS)
def test_a_query_reads_what_is_new_and_the_last_week(project, request, kind):
    url = address(request, kind)

    def fill(days):
        frame = daily_frame(days)
        if kind == "duckdb":
            with duckdb.connect(project.path / "source.db") as connection:
                connection.execute("create or replace table counts as from frame")
        else:
            frame.to_sql("counts", engine(url.replace("///", f"///{project.path}/")), if_exists="replace", index=False)

    connect(project, url)
    fill([EVEN] * 21)
    assert project.run(10).problems == []
    fill([[(40, 900)] * 2] * 21)
    project.run(20)
    assert (
        project.query("select visitors from counts where variant = 'A' order by period")
        == [(1000,)] * 3 + [(900,)] * 17
    )
    project.backfill(20)
    assert project.query("select distinct visitors from counts") == [(900,)]


@pytest.mark.parametrize("kind", KINDS)
def test_colons_in_quotes_and_comments_are_not_parameters(project, request, kind):
    (duckdb if kind == "duckdb" else sqlite3).connect(project.path / "source.db").close()
    until = ":until::date" if kind in ("duckdb", "postgres") else ":until"
    query = f"""/* it's :since */ select 'Control :b 5%' as variant, {until} as day, 10 as visitors, 1 as conversions
        union all select 'B', :until, 20, 2; -- not :since"""
    connect(project, address(request, kind), query + "\n")
    assert project.run(1).problems == []
    assert project.query("select variant, visitors from counts order by 2") == [("Control :b 5%", 10), ("B", 20)]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("clock", ["", "at time zone 'UTC'"])
def test_days_stay_whole_when_the_server_is_in_another_zone(project, postgres, zone, clock):
    query = f"""select time, 'A' as variant, 100 as visitors, 5 as conversions
        from generate_series(timestamptz '2026-03-10 00:00 {zone}', '2026-04-01', '1 hour') as time
        where (time {clock})::date between :since and :until"""
    project.configure(sources=f'[sources.web]\nurl = "{postgres}"\nquery = """{query}"""', top=f'timezone = "{zone}"')
    for number in (18, 19):
        assert project.run(number).problems == []
    *earlier, last = project.query("select visitors from counts order by period")
    assert earlier == [(2400,)] * 10
    assert clock or last == (2400,)


def test_mariadb_is_left_unchanged_and_idle(project, mariadb):
    daily_frame([EVEN]).to_sql("kept", engine(mariadb), index=False)
    connect(project, mariadb, "drop table kept")
    assert "READ ONLY" in project.run(1).problems[0].detail
    connect(project, mariadb, "select sleep(600)", "timeout = 1")
    assert "no answer in 1 seconds" in project.run(1).problems[0].detail
    with engine(mariadb).connect() as connection:
        assert connection.exec_driver_sql("select count(*) from kept").scalar() == 2
        assert "User sleep" not in [row.State for row in connection.exec_driver_sql("show processlist")]


def test_events_come_from_a_second_query(project, postgres):
    people = (
        "select id as user_id, chr(65 + id % 2) as variant, timestamptz '2026-03-02 23:30-05' as time "
        "from generate_series(1, 100) as id"
    )
    connect(
        project,
        postgres,
        people,
        """events = "select 1 as user_id, 'buy' as event, timestamptz '2026-03-03 06:00+00' as time" """,
    )
    assert project.run(3).problems == []
    assert project.query("select date, visitors, conversions from results") == [(day(2), 50, 1)]


def test_a_dropped_connection_is_retried_but_a_bad_query_is_not(project, postgres, monkeypatch):
    monkeypatch.setattr(database, "RETRY_AFTER", (0, 0))
    with engine(postgres).begin() as connection:
        connection.exec_driver_sql("create sequence drops; create sequence faults")
    rows = "select variant, 100 as visitors, 5 as conversions from unnest(array['A', 'B']) as variant"
    connect(
        project,
        postgres,
        f"{rows} where (select case when nextval('drops') < 3 then "
        "pg_terminate_backend(pg_backend_pid()) else true end)",
    )
    assert project.run(1).problems == []
    connect(project, postgres, f"{rows} where 1 / (nextval('faults') * 0) = 1")
    assert "division by zero" in project.run(1).problems[0].detail
    with engine(postgres).connect() as connection:
        assert connection.exec_driver_sql("select nextval('faults')").scalar() == 2


def test_a_slow_query_is_cancelled(project, postgres):
    connect(project, postgres, "select pg_sleep(600)", "timeout = 1")
    assert "no answer in 1 seconds" in project.run(1).problems[0].detail
    with engine(postgres).connect() as connection:
        assert (
            connection.exec_driver_sql("select count(*) from pg_stat_activity where wait_event = 'PgSleep'").scalar()
            == 0
        )


def test_a_missing_driver_names_its_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    connect(project, f"mysql://127.0.0.1:{free_port()}/counts")
    assert 'pip install "liftwatch[mysql]"' in project.run(1).problems[0].detail


def test_a_password_reaches_no_output_even_when_the_connection_fails(project, postgres):
    daily_frame([EVEN]).to_sql("secret_counts", engine(postgres), index=False)
    urls = {
        "good": postgres,
        "wrong": postgres.replace("hunter2", "hunter3"),
        "garbled": postgres.replace("://", ":/"),
        "port": "postgresql://reader:hunter2-sesame",
    }
    sources = "".join(
        f'[sources.{name}]\nurl = "${{{name}}}"\nquery = "select * from secret_counts"\n' for name in urls
    )
    project.configure('[email]\nto = "a@example.com"\nsmtp = "${mail}"', sources)
    variables = urls | {"mail": f"smtp://me:{PASSWORD}@127.0.0.1:{free_port()}"}
    outputs = [
        cli(*arguments, cwd=project.path, env=variables, status=1)
        for arguments in (["check"], ["run", "--verbose", "--date", day(1)])
    ]
    assert "password authentication failed" in outputs[1].stderr
    assert not [done for done in outputs if "sesame" in done.stdout + done.stderr]
    assert not [path for path in project.path.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]


def test_check_changes_nothing(project):
    with sqlite3.connect(project.path / "source.db") as connection:
        daily_frame([EVEN]).to_sql("counts", connection)
    connect(project, "sqlite:///source.db")
    before = sorted(project.path.rglob("*"))
    assert "ok: sources" in cli("check", cwd=project.path).stdout
    connect(project, "sqlite:///mistyped.db")
    assert "unable to open" in cli("check", cwd=project.path, status=2).stderr
    assert sorted(project.path.rglob("*")) == before
