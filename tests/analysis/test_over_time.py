import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from liftwatch import analyze
from tests.helpers import daily, day, estimate, page, text_of


def series(rates, visitors=5000, **settings):
    conversions = np.random.default_rng(1).binomial(visitors, rates)
    dates = map(day, range(1, len(rates) + 1))
    return analyze(
        pd.DataFrame({"date": dates, "visitors": visitors, "conversions": conversions}),
        as_of=day(len(rates)),
        **settings,
    )


def test_a_series_has_a_page_but_no_verdict():
    analysis = series(np.repeat([0.05, 0.08, 0.04], 25))
    assert (len(analysis.results), analysis.experiments.action.isna().all()) == (0, True)
    assert sorted(analysis.switchpoints.query("probability > 0.95").date) == [str(day(26)), str(day(51))]
    assert "Rolling average" in page(analysis)


def test_a_steady_trend_is_called_one():
    assert "A steady trend fits as well" in page(series(np.linspace(0.05, 0.08, 56)))


def test_a_novelty_effect_that_fades():
    rng = np.random.default_rng(2)
    analysis = daily(
        [[(rng.binomial(9000, rate), 9000) for rate in (0.05, 0.07 if number < 10 else 0.05)] for number in range(28)]
    )
    (change,) = analysis.switchpoints.query("series == 'lift'").itertuples()
    assert (change.probability > 0.95, change.date) == (True, str(day(11)))
    assert (change.before, change.after) == approx((0.4, 0), abs=0.1)
    assert "The lift of B fell" in page(analysis)


def test_a_change_of_split():
    (change,) = (
        daily([[(90, 1800), (10, 200)]] * 10 + [[(50, 1000)] * 2] * 10)
        .switchpoints.query("series == 'split'")
        .itertuples()
    )
    assert (change.date, change.before, change.after) == (str(day(11)), approx(0.1, abs=1e-3), approx(0.5, abs=1e-3))


@pytest.mark.parametrize(
    ("periods", "expected"),
    [(range(1, 41), "21"), (range(1950, 1990), "1970"), ([day(7 * n + 1) for n in range(40)], str(day(141)))],
)
def test_periods_may_be_numbers_years_or_weeks(periods, expected):
    analysis = analyze(pd.DataFrame({"period": periods, "count": np.repeat([20, 60], 20)}))
    assert analysis.switchpoints[["series", "date"]].values.tolist() == [["count", expected]]


def test_the_traffic_that_a_goal_needs():
    visitors = np.resize([4000, 12_000, 6000, 16_000, 9000], 20)
    analysis = analyze(pd.DataFrame({"day": range(20), "visitors": visitors, "conversions": visitors // 200}), goal=100)
    assert [
        estimate(analysis, name).value for name in ("ols_slope", "median_median_slope", "pearson_r", "kendall_tau_b")
    ] == approx([0.005, 0.005, 1, 1])
    assert estimate(analysis, "visitors_for_goal").value == approx(20_000)
    assert "100 conversions need about 20,000 visitors" in page(analysis)


def test_outliers_pull_the_lines_apart():
    visitors = np.array([10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]) * 1000  # Anscombe's third set
    conversions = [746, 677, 1274, 711, 781, 884, 608, 539, 815, 642, 573]
    assert "Outliers pull the two lines apart" in page(
        analyze(pd.DataFrame({"day": range(11), "visitors": visitors, "conversions": conversions}))
    )


def test_the_chance_of_a_high_day():
    truth = stats.beta(12, 3)
    rates = np.random.default_rng(3).permutation(truth.ppf(np.linspace(0, 1, 302)[1:-1]))
    analysis = series(rates, visitors=10**6, above="90%")
    assert [estimate(analysis, name).value for name in ("prob_above", "share_above")] == approx(
        [truth.sf(0.9)] * 2, abs=0.01
    )
    assert "Beta (used)" in page(analysis)
    assert "Neither a Beta nor a Gaussian fits" in page(series(np.resize([0.4, 0.6, 0.6], 90), above=0.5))


def programme(count, dated):
    rng, rows = np.random.default_rng(4), []
    for index, lift in enumerate([*rng.normal(0, 0.05, count), 0.3]):
        for arm, factor in (("A", 1), ("B", 1 + lift)):
            rows.append(
                (f"e{index:02}", day(2 * index), arm, 20_000, *rng.binomial(20_000, np.array([0.05, 0.5]) * factor))
            )
    frame = pd.DataFrame(rows, columns=["experiment", "date", "variant", "visitors", "orders", "clicks"])
    return analyze(frame if dated else frame.drop(columns="date"), conversions=["orders", "clicks"])


def test_a_win_is_shrunk_by_the_experiments_that_ended_before_it(tmp_path):
    analysis = programme(24, dated=True)
    orders = analysis.results.query("metric == 'orders'")
    assert list(orders.shrunk_lift.notna()) == [False] * 20 + [True] * 5
    assert 0 < orders.shrunk_lift.iloc[-1] < orders.lift.iloc[-1]
    assert "after launch" in page(analysis, "e24")
    analysis.save(tmp_path)
    lifts = analysis.results.pivot(index="experiment", columns="metric", values="lift")
    index = text_of((tmp_path / "index.html").read_text())
    assert f"Kendall's tau-b is {stats.kendalltau(lifts.orders, lifts.clicks).statistic:.2g}, over 25" in index
    assert "Experiments decided 25" in index


def test_undated_experiments_use_all_the_others():
    assert programme(19, dated=False).results.shrunk_lift.isna().all()
    assert programme(20, dated=False).results.shrunk_lift.notna().all()
