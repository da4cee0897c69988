import io
import json
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from liftwatch import Mistake, __version__, analyze
from liftwatch.settings.project import read_project
from tests.helpers import ROOT, Folder, cli, daily_frame, day, totals

TOTALS = "arm,people,signups,refunds\nold,9000,450,90\nnew,1000,90,2\n"
OPTIONS = [
    "--visitors",
    "people",
    "--conversions",
    "signups",
    "--conversions",
    "refunds",
    "--weights",
    "old=9,new=1",
    "--lower-is-better",
    "refunds",
]


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_version_and_help_import_nothing_heavy(tmp_path):
    assert __version__ in cli("--version", cwd=tmp_path).stdout
    imported = cli("report", "--help", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert [name for name in ("click", "numpy", "duckdb", "pandas", "prefect") if f" {name}\n" in imported] == ["click"]


def test_report_prints_one_json_object_and_needs_neither_prefect_nor_pandas(save, tmp_path):
    done = cli("report", save(TOTALS), *OPTIONS, "--json", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    tables = strict_json(done.stdout)
    assert list(tables) == ["results", "experiments", "checks", "estimates", "switchpoints"]
    assert [(one["metric"], one["verdict"], one["date"]) for one in tables["results"]] == [
        ("signups", "better", None),
        ("refunds", "better", None),
    ]
    assert (tmp_path / "report" / "experiments" / "data.html").exists()
    assert not [name for name in ("prefect", "pandas") if f" {name}\n" in done.stderr]


def test_init_from_a_file_writes_settings_that_give_the_same_result(save, tmp_path, prefect_server):
    path, project = save(TOTALS, "my data/data.csv"), Folder(tmp_path / "project")
    (project.path / "liftwatch.toml").unlink()
    cli("init", "project", "--from", path, *OPTIONS, cwd=tmp_path)
    project.run(1)
    assert project.exported() == strict_json(cli("report", path, *OPTIONS, "--json", cwd=tmp_path).stdout)
    assert "exists already" in cli("init", "project", cwd=tmp_path, status=2).stderr


def test_the_starters_examples_are_valid_settings(tmp_path):
    cli("init", cwd=tmp_path)
    settings = tmp_path / "liftwatch.toml"
    lines = [
        line[2:] if line[:2] == "# " and (line[2] == "[" or line.split()[2:3] == ["="]) and line[2] != " " else line
        for line in settings.read_text().splitlines()
    ]
    settings.write_text("\n".join(lines))
    assert read_project(tmp_path).settings.experiment("checkout-button").planned_days == 21


def test_export(project):
    daily_frame([[(50, 1000), (40, 1000)]] * 3).assign(experiment="=SUM(A1)").to_csv(
        project.path / "a.csv", index=False
    )
    project.run(3)
    sheet = pd.read_csv(io.StringIO(cli("export", "--project", project.path, cwd=ROOT).stdout))
    assert (sheet.experiment.item(), sheet.lift.item()) == ("'=SUM(A1)", pytest.approx(-0.2))
    assert ".csv" in cli("export", "--out", "all.xlsx", cwd=project.path, status=2).stderr
    cli("export", "--all-days", "--out", "all.parquet", cwd=project.path)
    assert list(pd.read_parquet(project.path / "all.parquet").date) == [day(1), day(2), day(3)]
    assert (
        strict_json(cli("export", "--format", "json", cwd=project.path).stdout)["experiments"][0]["experiment"]
        == "=SUM(A1)"
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["report", "absent.csv"], "absent.csv: no such file"),
        (["report", "data.csv", "--visitors", "peeple"], 'Did you mean "people"'),
        (["report", "data.csv", *OPTIONS, "--alpha", "5"], "--alpha"),
        (["report", "data.csv", *OPTIONS, "--guardrails", "refund"], 'Did you mean "refunds"'),
        (["run"], "liftwatch init"),
        (["plan", "--baseline", "5"], "0.05 or 5%"),
    ],
)
def test_a_mistake_exits_with_2_and_says_how_to_mend_it(save, tmp_path, arguments, words):
    save(TOTALS)
    assert words in cli(*arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("[defaults]\nplaned_days = 3", 'defaults.planed_days: no such setting. Did you mean "planned_days"'),
        ("[defaults]\nlag_days = 3", r"belongs under \[metrics.NAME\]"),
        ('timezone = "UTC"', "belongs at the top"),
        ('[experiments.x]\nstart = "3/1/2026"', "2026-01-31"),
        ('[email]\nto = "a@example.com\\nBcc: b@example.com"', "one address"),
        ("[defaults", "line 4"),
    ],
)
def test_settings_are_strict(tmp_path, settings, words):
    Folder(tmp_path).configure(settings)
    with pytest.raises(Mistake, match=words):
        read_project(tmp_path)


def test_a_name_cannot_steer_the_terminal(save, tmp_path):
    done = cli(
        "report",
        save(json.dumps([{"experiment": "\x1b]0;x\x07", "visitors": 9, "conversions": 1}]), "a.json"),
        cwd=tmp_path,
    )
    assert not {"\x1b", "\x07"} & set(done.stdout + done.stderr)


def test_analyze_shows_its_report_in_a_notebook_and_refuses_a_misspelt_keyword():
    assert "Ship B" in totals((200, 4000), (260, 4000))._repr_html_()
    with pytest.raises(Mistake, match='Did you mean "control"'):
        analyze(pd.DataFrame(), contrl="A")


def test_a_wheel_holds_every_part_under_one_name(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.partition("/")[0] for name in names} == {"liftwatch", f"liftwatch-{__version__}.dist-info"}
    assert {
        "liftwatch/flows/daily.py",
        "liftwatch/templates/html/style.css",
        "liftwatch/warehouse/migrations/001_facts.sql",
    } <= set(names)
