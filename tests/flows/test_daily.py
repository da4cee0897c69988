"""The flows: what they run and redo, and what a failure leaves standing."""

import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.flows.days import EVEN, last, noisy
from tests.helpers import Folder, cli, daily_frame, day, eventually


def test_run_and_analyze_give_the_same_figures(project):
    project.write(noisy(15))
    project.run(15)
    analysis = analyze(project.path / "counts.csv", name="web", as_of=day(15), all_days=True)
    for table in ("results", "experiments", "checks", "estimates", "switchpoints"):
        with analysis.warehouse.reading() as connection:
            assert (
                project.query(f"from {table} order by all")
                == connection.execute(f"from {table} order by all").fetchall()
                != []
            )


def test_every_method_is_a_recorded_prefect_task(project):
    from prefect import get_client

    from liftwatch.flows.server import _drain

    project.write([EVEN])
    project.run(1)
    _drain()
    wanted = {"load", "exact_tests", "approximate_tests", "bootstrap", "posterior", "verdict", "render", "send_digest"}
    with get_client(sync_client=True) as client:
        eventually(lambda: wanted <= {run.name.rpartition("-")[0] for run in client.read_task_runs(limit=200)})


def test_only_what_changed_is_redone(project):
    frame = pd.concat([daily_frame([EVEN] * 3).assign(experiment=name) for name in "xy"], ignore_index=True)
    frame.to_csv(project.path / "counts.csv", index=False)
    project.run(3)
    pages = [project.path / "site" / "experiments" / f"{name}.html" for name in "xy"]
    pages[0].write_text(marked := pages[0].read_text() + "<!-- not redone -->")
    before = pages[1].read_text()
    frame.loc[11, "conversions"] = 70
    frame.to_csv(project.path / "counts.csv", index=False)
    project.run(4)
    assert (pages[0].read_text() == marked, pages[1].read_text() == before) == (True, False)
    pages[0].unlink()
    project.run(4)
    assert pages[0].exists()


def test_a_backfill_gives_what_daily_runs_gave_and_makes_no_news(project, tmp_path):
    other, seen = Folder(tmp_path / "other"), []
    for folder in (project, other):
        folder.write([[(50, 1000), (80 + number % 3, 1000)] for number in range(9)])
    for number in range(1, 10):
        project.run(number)
        seen += project.query("select verdict, lift_low, prob_better from results order by date desc limit 1")
    other.backfill(9)
    assert other.exported() == project.exported()
    assert other.query("select verdict, lift_low, prob_better from results order by date") == seen
    assert not (other.path / "outbox").exists()
    other.run(9)
    assert sum("1 to ship" in project.mail(number) for number in range(1, 10)) == 1
    assert "1 to ship" not in other.mail(9)


def test_setting_an_end_is_the_same_as_a_fresh_project(project, tmp_path):
    fresh = Folder(tmp_path / "fresh")
    for folder in (project, fresh):
        folder.write(noisy(10))
    project.run(1)
    project.run(10)
    for folder in (project, fresh):
        folder.configure(f"[experiments.web]\nend = {day(8)}")
        folder.run(10)
    assert project.exported() == fresh.exported()
    assert last(project, "day") == (8,)


def test_an_experiment_once_reported_while_running_keeps_its_sequential_verdict(project):
    project.write([[(50, 1000), (58, 1000)]] * 10)
    project.run(10)
    project.run(60)
    assert last(project, "verdict") == ("inconclusive",)


def test_one_of_three_sources_fails_and_is_then_mended(project, prefect_server):
    project.configure(sources="".join(f'[sources.{name}]\npath = "{name}.csv"\n' for name in "abc"))
    for name in "abc":
        project.write([[(50, 1000), ("many" if name == "b" else 50, 1000)]], f"{name}.csv")
    assert (
        'b.csv, line 3: "many"' in cli("run", "--date", day(1), cwd=project.path, env=prefect_server, status=1).stderr
    )
    assert project.query("select experiment from experiments order by all") == [("a",), ("c",)]
    assert 'b.csv, line 3: "many"' in project.mail(1)
    project.write([EVEN], "b.csv")
    project.run(1)
    assert "many" not in project.text() + project.mail(1) + project.text(f"days/{day(1)}.html")


def test_an_experiment_that_cannot_be_analysed_harms_no_other(project):
    pd.concat(
        [
            daily_frame([EVEN]).assign(experiment="x"),
            daily_frame([EVEN]).assign(experiment="y", variant=["red", "blue"]),
        ]
    ).to_csv(project.path / "a.csv", index=False)
    summary = project.run(1)
    assert ([one.name for one in summary.summaries], [one.name for one in summary.problems]) == (["x"], ["y"])


GONE = '[sources.gone]\npath = "gone.tsv"\ncolumns = { conversions = "conversions_7" }\n'


def test_a_metric_of_a_failed_source_does_not_stop_the_run(project):
    project.configure(GONE + "[metrics.refunds]\nlag_days = 1\n[metrics.conversions_7]\nlag_days = 1")
    project.write([EVEN])
    assert [one.name for one in project.run(1).summaries] == ["web"]


@pytest.mark.parametrize("other_source", ["", GONE])
def test_a_misspelt_metric_stops_the_run(project, other_source):
    project.configure(other_source + "[metrics.conversion]\nlower_is_better = true")
    project.write([EVEN])
    with pytest.raises(Mistake, match='Did you mean "conversions"'):
        project.run(1)


def test_forget_removes_an_experiment_and_only_our_files(project):
    pd.concat([daily_frame([EVEN]).assign(experiment=name) for name in "xy"]).to_csv(
        project.path / "a.csv", index=False
    )
    project.configure(GONE)
    project.run(1)
    pages = project.path / "site" / "experiments"
    (pages / "kept.html").write_text((pages / "x.html").read_text())
    assert "no experiment" in cli("forget", "z", cwd=project.path, status=2).stderr
    cli("forget", "x", cwd=project.path)
    assert sorted(path.name for path in pages.iterdir()) == ["kept.html", "y.csv", "y.html"]
    assert "'x'" not in repr(project.stored())
    assert "gone.tsv: no such file" in project.text()


def test_rows_that_a_killed_run_left_behind_are_removed(project):
    project.write([EVEN])
    (left := project.path / ".liftwatch" / "reading" / "liftwatch-killed").mkdir(parents=True)
    (left / "staged_0").write_text("user-17,A,1")
    project.run(1)
    assert list(left.parent.iterdir()) == []


def test_a_file_that_is_not_ours_is_never_replaced(project):
    project.write([EVEN])
    (project.path / "site").mkdir()
    (project.path / "site" / "index.html").write_text("mine")
    with pytest.raises(Mistake, match="didn't write this file"):
        project.run(1)
    assert project.text() == "mine"
