"""What a load replaces in the warehouse, and what it keeps."""

import sqlite3

import numpy as np
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.flows.days import EVEN, last, noisy
from tests.helpers import daily_frame, day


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


def test_a_backfill_reloads_only_its_range(project):
    project.write([EVEN] * 5)
    project.run(5)
    project.write([[(60, 1000)] * 2] * 5)
    project.backfill(first=2, last=3)
    assert last(project, "conversions", "day") == (270, 5)
    with pytest.raises(Mistake, match='Did you mean "web"'):
        project.backfill(5, experiment="webb")


def test_a_renamed_source_is_not_counted_twice_and_two_live_ones_are_refused(project):
    daily_frame([EVEN]).assign(experiment="x").to_csv(project.path / "a.csv", index=False)
    project.run(1)
    project.configure(sources='[sources.new]\npath = "a.csv"')
    project.run(1)
    assert project.query("select sum(visitors) from counts") == [(2000,)]
    project.configure(sources='[sources.new]\npath = "a.csv"\n[sources.twin]\npath = "a.csv"')
    assert '"twin" and "new" both have "x"' in project.run(1).problems[0].detail


def test_a_slip_in_undated_totals_goes_when_it_is_mended(project):
    for number, arm in enumerate([(130, 1000), (115, 1000), (200, 20_000), (300, 3000)], 1):
        daily_frame([[arm, arm]]).drop(columns="date").to_csv(project.path / "totals.csv", index=False)
        project.run(number)
    assert project.query("select conversions, verdict from results order by date") == [
        (115, "keep_running"),
        (300, "keep_running"),
    ]
