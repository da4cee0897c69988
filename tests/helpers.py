"""Ways to make input and to call the product, shared by the tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from datetime import date, timedelta
from email import message_from_bytes, policy
from html import unescape
from pathlib import Path
from re import DOTALL, sub

import duckdb
import pandas as pd
import pytest

import liftwatch
from liftwatch.templates.pages import experiment_page

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
MONDAY = date(2026, 3, 2)
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the folder of public data is absent")


def day(number):
    """Day 1 is a Monday."""
    return MONDAY + timedelta(number - 1)


def totals(*arms, names="ABCDEFGH", **settings):
    """Analyses (conversions, visitors) for each arm, the control first."""
    rows = [(name, *arm) for name, arm in zip(names, arms, strict=False)]
    return liftwatch.analyze(pd.DataFrame(rows, columns=["variant", "conversions", "visitors"]), **settings)


def daily_frame(days, first=1):
    """From a list with, for each day, (conversions, visitors) for each arm."""
    rows = [
        (day(number), name, *arm)
        for number, arms in enumerate(days, first)
        for name, arm in zip("ABCDE", arms, strict=False)
    ]
    return pd.DataFrame(rows, columns=["date", "variant", "conversions", "visitors"])


def daily(days, **settings):
    return liftwatch.analyze(daily_frame(days), **{"as_of": day(len(days)), **settings})


def row(analysis):
    (only,) = analysis.results.itertuples()
    return only


def check(analysis, name):
    (only,) = analysis.checks[analysis.checks["check"] == name].itertuples()
    return only


def estimate(analysis, statistic, variant=None):
    found = analysis.estimates.query("statistic == @statistic")
    (only,) = (found.query("variant == @variant") if variant else found).itertuples()
    return only


def text_of(html):
    return " ".join(unescape(sub(r"<style.*?</style>|<script.*?</script>|<[^>]+>", " ", html, flags=DOTALL)).split())


def html_of(analysis, name=None):
    (report,) = (report for report in analysis.reports if name in (report.name, None))
    return experiment_page(report)


def page(analysis, name=None):
    return text_of(html_of(analysis, name))


def command(*arguments):
    return [sys.executable, "-P", "-m", "liftwatch", *map(str, arguments)]


def cli(*arguments, cwd, status=0, env=None):
    """The command line, in a process of its own."""
    done = subprocess.run(
        command(*arguments), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=240
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def program(name, *folders):
    """Its path. A laptop may lack it; CI may not."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Folder:
    """A project on disk. Its flows run in this process, against the tests' Prefect server."""

    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        self.configure()

    def configure(self, more="", sources='[sources.web]\npath = "*.csv"', top=""):
        (self.path / "liftwatch.toml").write_text(f"{top}\n{sources}\n{more}\n")

    def write(self, days, name="counts.csv", first=1):
        daily_frame(days, first).to_csv(self.path / name, index=False)

    def run(self, number, **options):
        from liftwatch.flows.daily import daily

        return daily(str(self.path), day(number), **options).content

    def backfill(self, last, first=None, experiment=None):
        from liftwatch.flows.backfill import backfill

        return backfill(str(self.path), first and day(first), day(last), experiment).content

    def query(self, sql):
        with duckdb.connect(self.path / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(sql).fetchall()

    def exported(self, all_days=True):
        from liftwatch.warehouse import export

        with duckdb.connect(self.path / "warehouse.duckdb", read_only=True) as connection:
            return json.loads(export.as_json(connection, all_days=all_days))

    def stored(self):
        return {table: self.query(f"from {table} order by all") for (table,) in self.query("show tables")}

    def site(self):
        return {
            str(path.relative_to(self.path)): path.read_bytes()
            for path in (self.path / "site").rglob("*")
            if path.is_file()
        }

    def text(self, name="index.html"):
        return text_of((self.path / "site" / name).read_text())

    def mail(self, number):
        message = message_from_bytes((self.path / "outbox" / f"{day(number)}.eml").read_bytes(), policy=policy.default)
        return message.get_body(("plain",)).get_content()
