"""The published answers for public data sets, each read as it stands."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from liftwatch import analyze
from liftwatch.stats import shrinkage
from liftwatch.stats.arrays import Sample
from liftwatch.stats.split import chi_square_p
from liftwatch.stats.switchpoint import levels, poisson_switch
from tests.helpers import DATA, check, estimate, needs_data

pytestmark = needs_data


def test_cookie_cats():
    analysis = analyze(
        DATA / "cookie_cats.csv", control="gate_30", conversions=["retention_7", "retention_1"], value="sum_gamerounds"
    )
    week, first_day, _ = analysis.results.itertuples()
    assert (week.control_visitors, week.visitors, week.control_conversions, week.conversions) == (
        44_700,
        45_489,
        8502,
        8279,
    )
    assert (week.p_exact, week.verdict) == (approx(0.0016, abs=5e-5), "worse")
    assert (first_day.p_exact, first_day.p_approx, first_day.verdict) == (
        approx(0.0747, abs=5e-5),
        approx(0.0755, abs=5e-5),
        "inconclusive",
    )
    assert check(analysis, "sample_ratio").outcome == "warn"
    assert "One user with 49,854" in check(analysis, "outliers").detail


def test_asos_loads_whole_and_a_second_run_changes_nothing(project):
    project.configure(sources=f"[sources.asos]\npath = '{DATA / 'asos_cumulative.csv'}'\ncumulative = true")
    assert project.run(1).problems == []
    stored, site = project.stored(), project.site()
    project.run(1)
    assert (project.stored(), project.site()) == (stored, site)
    last = (
        pd.read_csv(DATA / "asos_cumulative.csv", dtype={"experiment": str})
        .query("variant != 'control'")
        .groupby(["experiment", "variant"])
        .last()
    )
    assert {
        (one["experiment"], one["variant"]): one["conversions"] for one in project.exported(all_days=False)["results"]
    } == last.conversions.to_dict()


@pytest.mark.parametrize("files", ["*.csv", "results.xlsx"])
def test_screener(files):
    per = {"Enrollments": "Clicks", "Payments": "Clicks"}
    results = analyze(
        DATA / "screener" / files, year=2014, visitors="Pageviews", conversions=["Clicks", *per], per=per
    ).results
    assert results[["control_conversions", "control_visitors", "conversions", "visitors"]].values.tolist() == [
        [28_378, 345_543, 28_325, 344_660],
        [3785, 17_293, 3423, 17_260],
        [2033, 17_293, 1945, 17_260],
    ]


def test_campaign():
    options = {"visitors": "# of Impressions", "conversions": "# of Purchase", "all_days": True}
    results = analyze(DATA / "campaign/*.csv", **options).results
    assert (str(results.date.min().date()), str(results.date.max().date()), results.verdict.iloc[-1]) == (
        "2019-08-01",
        "2019-08-30",
        "invalid",
    )
    assert "invalid" not in set(analyze(DATA / "campaign/*.csv", weights="none", **options).results.verdict)


def test_heights():
    assert estimate(analyze(DATA / "weight-height.csv", value="Height"), "mean").value * 2.54 == approx(
        168.57, abs=0.005
    )
    some = estimate(
        analyze(pd.read_csv(DATA / "weight-height.csv", sep="\t").sample(500, random_state=1), value="Height"), "mean"
    )
    assert (some.high - some.low) * 2.54 == approx(1.7, abs=0.15)


@pytest.mark.parametrize(
    ("file", "column", "level", "mode_and_ends"),
    [
        ("air_crashes", "fatal_percent", (81.6, 69.2), (1978, 1963, 1982)),
        ("coal_disasters", "disasters", (3.1, 0.93), (1892, 1887, 1897)),
        ("text_messages", "messages", (17.8, 22.7), (45, 42, 45)),
    ],
)
def test_series_by_the_plain_poisson_model(file, column, level, mode_and_ends):
    frame = pd.read_csv(DATA / "series" / f"{file}.csv")
    counts, periods = frame[column].to_numpy(float), frame.iloc[:, 0].to_numpy()
    switch = poisson_switch(counts, np.ones(len(counts)))
    assert levels(switch, counts, np.ones(len(counts))) == approx(level, rel=0.012)
    assert tuple(periods[[switch.when.argmax(), switch.period_at(0.025), switch.period_at(0.975)]]) == mode_and_ends
    shown = analyze(DATA / "series" / f"{file}.csv", count=column).switchpoints.iloc[0]
    assert (shown.probability > 0.95) == (file != "text_messages")  # its counts are far noisier than Poisson


def test_small_early_years_do_not_mislead_the_air_crash_rate():
    change = analyze(DATA / "series/air_crashes.csv", visitors="aboard", conversions="fatalities").switchpoints.iloc[0]
    assert 1963 <= int(change.date) <= 1982


def test_upworthy_pageviews_are_month_first(tmp_path):
    analyze(DATA / "series/upworthy_pageviews.csv", count="Pageviews").save(tmp_path)
    counts = next(tmp_path.rglob("*.csv")).read_text(encoding="utf-8-sig")
    assert counts.splitlines()[1] == "2013-01-01,Pageviews,all,1,92812"


def test_upworthy_splits_and_the_winners_curse():
    tests = [
        group[["clicks", "impressions"]].to_numpy().T
        for _, group in pd.read_csv(DATA / "upworthy.csv").groupby("experiment")
    ]
    sound = [test[:, :2] for test in tests if chi_square_p(test[1], np.full(test.shape[1], 1 / test.shape[1])) >= 0.001]
    assert len(tests) - len(sound) == 383
    clicks, visitors = np.array(sound).transpose(1, 2, 0)
    rng, errors = np.random.default_rng(1), []
    for _ in range(20):
        first = rng.hypergeometric(clicks, visitors - clicks, visitors // 2)
        halves = [Sample.of_counts(first, visitors // 2), Sample.of_counts(clicks - first, visitors - visitors // 2)]
        (seen, variance), (later, _) = (shrinkage.log_rate_ratio(half.at(1), half.at(0)) for half in halves)
        shrunk = shrinkage.shrink(
            seen, variance, shrinkage.SCALES[shrinkage.scale_evidence(seen, variance).sum(axis=0).argmax()]
        )
        # The second half is not the truth: its own sampling variance is part of every distance from it.
        noise = (1 / (clicks - first + 0.5) - 1 / halves[1].size).sum(axis=0).mean()
        errors.append([np.mean((guess - later) ** 2) - noise for guess in (shrunk, seen)])
    after_shrinking, raw = np.mean(errors, axis=0)
    assert after_shrinking <= 0.4 * raw
