import numpy as np
import pandas as pd
import pytest
import tea_tasting as tt
from pytest import approx
from scipy import stats

from liftwatch import analyze
from tests.helpers import check, day, estimate, page, row


@pytest.fixture(scope="module")
def users():
    rng, size = np.random.default_rng(1), 4000
    taste, variant = rng.lognormal(2, 0.7, size), np.resize(["A", "B"], size)
    orders = rng.poisson(taste / 8)
    revenue = orders * rng.lognormal(3, 0.3, size) * np.where(variant == "B", 1.08, 1)
    return pd.DataFrame({"variant": variant, "revenue": revenue.round(2), "orders": orders, "earlier": taste.round(2)})


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (tt.Mean("revenue"), {}),
        (tt.Mean("revenue", "earlier"), {"covariate": "earlier"}),
        (tt.RatioOfMeans("revenue", "orders"), {"per": "orders"}),
    ],
)
def test_means_agree_with_tea_tasting(users, theirs, ours):
    expected = tt.Experiment(metric=theirs).analyze(users, control="A")["metric"]
    result = row(analyze(users, value="revenue", **ours))
    assert (result.lift, result.p_approx) == approx((expected.rel_effect_size, expected.pvalue), rel=1e-6)
    width = expected.rel_effect_size_ci_upper - expected.rel_effect_size_ci_lower
    for ends in ((result.credible_low, result.credible_high), (result.bootstrap_low, result.bootstrap_high)):
        assert ends == approx((expected.rel_effect_size_ci_lower, expected.rel_effect_size_ci_upper), abs=0.04 * width)


def test_aggregates_give_what_rows_give(users):
    sums = users.groupby("variant").revenue.agg(visitors="size", mean="mean", variance="var")
    by_arm = [group.revenue for _, group in users.groupby("variant")]
    assert row(analyze(sums)).p_approx == approx(stats.ttest_ind(*by_arm, equal_var=False).pvalue)


def test_cuped_says_what_it_saved(users):
    saved = stats.pearsonr(users.revenue, users.earlier).statistic ** 2
    assert f"saved {saved:.0%} of the traffic" in page(analyze(users, value="revenue", covariate="earlier"))


def test_a_cap_is_one_threshold_for_all_arms(users):
    means = users.revenue.clip(upper=users.revenue.quantile(0.99)).groupby(users.variant).mean()
    result = row(analyze(users, value="revenue", cap="p99"))
    assert (result.control_mean, result.mean) == approx(tuple(means))


def test_a_cap_never_erases_rare_purchases():
    frame = pd.DataFrame({"variant": np.resize(["A", "B"], 2000), "revenue": [30] * 10 + [0] * 1990})
    assert row(analyze(frame, cap="p99")).mean == approx(0.15)


def test_a_capped_day_does_not_see_the_future(users):
    dated = users.assign(date=np.repeat([day(1), day(2)], 2000), revenue=users.revenue * np.repeat([1, 5], 2000))
    full, cut = (analyze(dated, value="revenue", cap="p95", as_of=day(last), all_days=True).results for last in (2, 1))
    assert full["mean"][0] == approx(cut["mean"][0])


def test_a_few_users_who_carry_the_result_are_flagged(users):
    assert check(analyze(users, value="revenue"), "outliers").outcome == "pass"
    whale = users.assign(revenue=[50_000, *users.revenue[1:]])
    assert "One user with 50,000" in check(analyze(whale, value="revenue"), "outliers").detail


def test_distributions_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(2)
    arms = {"A": rng.gamma(3, 2, 600), "B": rng.gamma(3, 2.4, 600)}
    analysis = analyze(pd.DataFrame(arms).melt(var_name="variant"))
    functions = {
        "mean": np.mean,
        "median": np.median,
        "variance": stats.tvar,
        "sd": stats.tstd,
        "p90": lambda x, axis: np.quantile(x, 0.9, axis=axis),
    }
    for name, function in functions.items():
        for statistic, samples, combined in (
            (name, [arms["B"]], function),
            (
                f"{name}_difference",
                [arms["B"], arms["A"]],
                lambda b, a, axis, function=function: function(b, axis=axis) - function(a, axis=axis),
            ),
        ):
            theirs = stats.bootstrap(samples, combined, n_resamples=4000, method="percentile", vectorized=True, rng=rng)
            ours = estimate(analysis, statistic, "B")
            assert ours.value == approx(combined(*samples, axis=0))
            # Each end must leave 2.5% of their draws outside, within four standard errors of both resamplings.
            draws, slack = theirs.bootstrap_distribution, 4 * (0.025 * (1 / 4000 + 1 / 15_000)) ** 0.5
            for end, share in ((ours.low, 0.025), (ours.high, 0.975)):
                assert np.mean(draws < end - 1e-8) - slack <= share <= np.mean(draws <= end + 1e-8) + slack, statistic


@pytest.mark.parametrize(
    ("values", "ratio"),
    [(stats.norm.ppf(np.linspace(0, 1, 5002)[1:-1]), 1.25), (np.append(np.zeros(999_999), 1e6), 500)],
)
def test_heavy_tails_show_in_the_two_deviations(values, ratio):
    analysis = analyze(pd.DataFrame({"value": values}))
    assert estimate(analysis, "sd").value / estimate(analysis, "mean_abs_deviation").value == approx(ratio, rel=0.005)


def test_a_funnel_by_user():
    steps = [(1, 1)] * 100 + [(1, 0)] * 130 + [(0, 1)] * 25 + [(0, 0)] * 745
    frame = pd.DataFrame([(arm, *user) for arm in "AB" for user in steps], columns=["variant", "cart", "purchase"])
    analysis = analyze(frame, funnel="cart,purchase")
    figures = analysis.estimates.query("metric == 'purchase' and variant == 'B'").set_index("statistic").value
    assert (figures["prob_given_previous"], figures["prob_previous_given_step"]) == approx((0.10 / 0.23, 0.8))
    assert analysis.results.metric[0] == "purchase"
    assert all(words in page(analysis) for words in ("are not independent", "descriptive"))


def test_a_funnel_of_counts_shows_where_the_arms_part():
    frame = pd.DataFrame(
        {"variant": ["A", "B"], "visitors": 10_000, "cart": 2300, "checkout": [1000, 1300], "purchase": [500, 650]}
    )
    text = page(analyze(frame, funnel=["cart", "checkout", "purchase"]))
    assert "checkout given cart Arms differ here 43.5% 56.5%" in text
    assert text.count("Arms differ here") == 1
