"""A project from day to day: what is loaded, what is redone, and what is news."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.helpers import Folder, cli, daily_frame, day, eventually

EVEN, WINS = [(50, 1000), (50, 1000)], [(50, 1000), (90, 1000)]


def last(project, *fields):
    (only,) = project.exported(all_days=False)["results"]
    return tuple(only[field] for field in fields)


def noisy(days, lift=0.3):
    rng = np.random.default_rng(1)
    return [
        [(rng.binomial(n, rate), n) for n, rate in zip(rng.poisson(1000, 2), (0.05, 0.05 * (1 + lift)), strict=True)]
        for _ in range(days)
    ]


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


def test_the_export_that_ends_later_wins(project):
    project.write([[(18, 400)] * 2], "tuesday.csv")
    project.write([[(31, 650)] * 2, EVEN, EVEN], "thursday.csv")
    project.run(3)
    assert project.query("select conversions, visitors from results where day = 1") == [(31, 650)]


def test_files_that_end_together_and_disagree(project):
    project.write([EVEN], "de.csv")
    project.write([[(20, 500)] * 2], "fr.csv")
    (problem,) = project.run(1).problems
    assert all(word in problem.detail for word in ("de.csv", "fr.csv", "add_files"))
    assert project.query("from counts") == []
    project.configure("add_files = true")
    project.run(1)
    assert last(project, "conversions", "visitors") == (70, 1500)


def test_identical_rows_add_up_but_identical_files_do_not(project):
    for name in ("one.csv", "copy.csv"):
        pd.concat([daily_frame([EVEN])] * 2).to_csv(project.path / name, index=False)
    project.run(1)
    assert last(project, "visitors") == (2000,)


def test_a_mended_file_replaces_what_was_wrong(project):
    daily_frame([[(500, 1000)] * 2, EVEN]).assign(variant=["A", "B", "A", "Bb"]).to_csv(
        project.path / "counts.csv", index=False
    )
    project.run(2)
    project.write([EVEN, EVEN])
    project.run(2)
    assert last(project, "variant", "conversions") == ("B", 100)


@pytest.mark.parametrize("keep_old_file", [False, True])
def test_old_days_stay_and_a_rolling_export_does_not_lower_its_first_day(project, keep_old_file):
    project.write([EVEN] * 3, "old.csv")
    project.run(3)
    if not keep_old_file:
        (project.path / "old.csv").unlink()
    project.write([[(5, 100)] * 2, EVEN, EVEN], "new.csv", first=3)
    project.run(5)
    assert last(project, "visitors") == (5000,)


def test_rows_after_the_report_day_do_not_count_yet(project):
    project.write([EVEN, [(1, 30)] * 2])
    project.run(1)
    assert last(project, "visitors") == (1000,)


@pytest.mark.parametrize("source", ["database", "file"])
def test_undated_totals_that_grow_get_the_verdicts_of_dated_counts(project, source):
    days = noisy(10, lift=0.5)
    if source == "database":
        project.configure(sources='[sources.web]\nurl = "sqlite:///live.db"\nquery = "select * from totals"')
    for number in range(1, 11):
        totals = daily_frame(days[:number]).groupby("variant")[["conversions", "visitors"]].sum()
        totals.to_csv(project.path / "totals.csv")
        with sqlite3.connect(project.path / "live.db") as connection:
            totals.to_sql("totals", connection, if_exists="replace")
        project.run(number)
    expected = analyze(daily_frame(days), as_of=day(10), all_days=True).results
    assert project.query("select verdict, lift_low from results order by date") == list(
        zip(expected.verdict, expected.lift_low, strict=True)
    )
    assert "better" in set(expected.verdict)


def test_undated_users_that_grow_are_not_counted_twice(project):
    users = pd.DataFrame({"variant": list("AB") * 30, "revenue": np.arange(60.0)})
    for number, size in ((1, 20), (2, 40), (2, 60), (3, 60)):
        users[:size].to_csv(project.path / "users.csv", index=False)
        project.run(number)
    assert project.query("select day, visitors, mean from results order by day") == [(1, 10, 10), (2, 30, 30)]


def test_finished_totals_stay_one_look(project):
    (project.path / "totals.csv").write_text("variant,visitors,conversions\nA,4000,200\nB,4000,260")
    project.run(1)
    results = project.exported()
    project.run(9)
    assert project.exported() == results
    assert last(project, "verdict", "date") == ("better", None)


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


def test_a_backfill_reloads_only_its_range(project):
    project.write([EVEN] * 5)
    project.run(5)
    project.write([[(60, 1000)] * 2] * 5)
    project.backfill(first=2, last=3)
    assert last(project, "conversions", "day") == (270, 5)
    with pytest.raises(Mistake, match='Did you mean "web"'):
        project.backfill(5, experiment="webb")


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


def test_an_earlier_date_rewinds_nothing(project):
    project.write([EVEN] * 5)
    project.run(5)
    site = project.site()
    project.run(3)
    assert project.site() == site
    assert [path.name for path in (project.path / "outbox").iterdir()] == [f"{day(5)}.eml"]


def test_missed_days_are_caught_up_with_one_email(project):
    project.write([WINS] * 9)
    project.run(5)
    project.run(9)
    assert project.query("select count(*) from results") == [(9,)]
    assert len(list((project.path / "outbox").iterdir())) == 2
    assert "1 to ship" in project.mail(9)


@pytest.mark.parametrize("backfilled", [False, True])
def test_restated_counts_bring_one_correction(project, backfilled):
    project.write([WINS] * 7)
    project.run(7)
    project.write([EVEN] * 9)
    if backfilled:
        project.backfill(7)
    project.run(8)
    project.run(9)
    assert ('Correction: we said "ship B"' in project.mail(8), "Correction" in project.mail(9)) == (True, False)
    assert "withdrawn: restated counts" in project.text("experiments/web.html")
    assert "Ship B" in project.text(f"days/{day(7)}.html")


def test_a_change_is_mentioned_once(project):
    conversions = np.random.default_rng(1).binomial(5000, np.repeat([0.05, 0.09], [25, 10]))
    pd.DataFrame({"date": map(day, range(1, 36)), "visitors": 5000, "conversions": conversions}).to_csv(
        project.path / "site.csv", index=False
    )
    for number in (24, 29, 30, 35):
        project.run(number)
    assert ["SHIFTS" in project.mail(number) for number in (24, 29, 30, 35)] == [False, True, False, False]


def test_silence_is_at_the_top_of_the_site_and_the_email(project):
    project.configure(sources='[sources.web]\npath = "counts.csv"\n[sources.app]\npath = "app.csv"')
    project.write([EVEN] * 3)
    project.write([], "app.csv")
    assert not any(problem.failed for problem in project.run(7).problems)
    for text in (project.text()[:250], project.mail(7)[:250]):
        assert "No data since 4 Mar 2026" in text
        assert "no data yet" in text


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


def test_a_renamed_source_is_not_counted_twice_and_two_live_ones_are_refused(project):
    daily_frame([EVEN]).assign(experiment="x").to_csv(project.path / "a.csv", index=False)
    project.run(1)
    project.configure(sources='[sources.new]\npath = "a.csv"')
    project.run(1)
    assert project.query("select sum(visitors) from counts") == [(2000,)]
    project.configure(sources='[sources.new]\npath = "a.csv"\n[sources.twin]\npath = "a.csv"')
    assert '"twin" and "new" both have "x"' in project.run(1).problems[0].detail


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


def test_a_slip_in_undated_totals_goes_when_it_is_mended(project):
    for number, arm in enumerate([(130, 1000), (115, 1000), (200, 20_000), (300, 3000)], 1):
        daily_frame([[arm, arm]]).drop(columns="date").to_csv(project.path / "totals.csv", index=False)
        project.run(number)
    assert project.query("select conversions, verdict from results order by date") == [
        (115, "keep_running"),
        (300, "keep_running"),
    ]


def test_history_is_listed_once_and_not_as_a_decision(project):
    project.write([WINS] * 7)
    project.run(60)
    project.run(61)
    assert [project.mail(number).splitlines()[0].partition(": ")[2] for number in (60, 61)] == [
        "1 from the past",
        "nothing new",
    ]
