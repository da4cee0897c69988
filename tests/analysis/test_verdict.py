import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks import calibration
from liftwatch import Mistake, analyze
from liftwatch.analysis.plan import plan
from tests.helpers import daily, daily_frame, day, page, row

EVEN, WINS, LOSES = [(50, 1000), (50, 1000)], [(50, 1000), (90, 1000)], [(90, 1000), (50, 1000)]
RESAMPLED = ["p_simulated", "bootstrap_low", "bootstrap_high"]


@pytest.mark.parametrize("scenario", calibration.SCENARIOS)
def test_calibration(scenario):
    figures = calibration.measure(scenario, 20 if "read daily" in scenario else 200)
    assert all(figure.met for figure in figures), [str(figure) for figure in figures]


def test_an_early_lead_is_not_a_verdict():
    frame = pd.concat([daily_frame([[(40, 1000), (65, 1000)]], 2), daily_frame([[(140, 3000), (160, 3000)]], 6)])
    assert list(analyze(frame, cumulative=True, as_of=day(6), all_days=True).results.verdict) == ["keep_running"] * 2


def test_better_waits_for_a_week_and_worse_does_not():
    assert list(daily([WINS] * 8, all_days=True).results.verdict) == ["keep_running"] * 6 + ["better"] * 2
    assert row(daily([WINS] * 8)).decided_on.date() == day(7)
    assert "a win waits for a full week" in page(daily([WINS] * 5))
    assert row(daily([WINS] * 3, planned_days=3)).verdict == "better"
    assert row(daily([LOSES] * 3)).verdict == "worse"


def test_a_verdict_stands_until_the_sign_turns():
    days = [WINS] * 7 + [[(500, 10_000), (470, 10_000)]] * 12
    weakened, turned = daily(days[:14]), daily(days)
    assert (row(weakened).verdict, row(weakened).lift_low < 0) == ("better", True)
    assert "The verdict has stood since 8 Mar 2026. The evidence has weakened" in page(weakened)
    assert row(turned).verdict == "keep_running"
    assert "withdrawn on 18 Mar 2026: the lift changed sign" in page(turned)


def test_a_failed_check_withdraws_a_verdict():
    assert "a check failed" in page(daily([WINS] * 7 + [[(50, 1000), (50, 600)]] * 3))


def test_history_gets_one_look_unless_it_had_a_plan():
    days = [[(50, 1000), (58, 1000)]] * 10  # z = 2.5
    history = daily(days, as_of=day(18))
    assert (row(history).verdict, history.experiments.status[0]) == ("better", "ended")
    assert "assumes the stop date was not picked" in page(history)
    assert row(daily(days, as_of=day(17))).verdict == "keep_running"
    assert row(daily(days, as_of=day(40), planned_days=28)).verdict == "inconclusive"
    assert row(daily(days, end=day(10))).verdict == "inconclusive"  # `end` never shortens the plan


def test_dates_in_the_settings_cut_the_data():
    for days, settings in (([EVEN] * 10, {}), ([[(50 * n, 1000 * n)] * 2 for n in range(1, 11)], {"cumulative": True})):
        assert row(daily(days, start=day(3), end=day(8), exclude_dates=[day(5)], **settings)).visitors == 5000


@pytest.mark.parametrize("settings", [{}, {"control": "none"}])
def test_no_day_sees_the_future(settings):
    rng, rows = np.random.default_rng(1), []
    for number in range(1, 21):
        shares = (
            {"A": 0.9, "B": 0.1} if number < 5 else {"A": 0.5, "B": 0.5} if number < 15 else dict.fromkeys("ABC", 1 / 3)
        )
        for arm, share in shares.items():
            for country in ("DE", "FR", "IT")[: 2 + (number > 9)]:
                visitors = rng.poisson(2000 * share)
                rows.append(
                    (
                        day(number),
                        arm,
                        country,
                        visitors,
                        rng.binomial(visitors, 0.05 + 0.02 * (arm == "B")),
                        rng.binomial(visitors, 0.2),
                    )
                )
    frame = pd.DataFrame(rows, columns=["date", "variant", "country", "visitors", "orders", "clicks"])
    options = {"conversions": ["orders", "clicks"], "segment": "country", "lag_days": 2, **settings}
    full = analyze(frame, as_of=day(20), all_days=True, **options).results
    for number in (3, 5, 9, 12, 16):
        cut = analyze(frame[frame.date <= day(number)], as_of=day(number), **options).results
        same_day = full[full.date == str(day(number))].reset_index(drop=True)
        pd.testing.assert_frame_equal(cut.drop(columns=RESAMPLED), same_day.drop(columns=RESAMPLED))


def two_metrics(orders, refunds, **settings):
    frame = pd.DataFrame(
        {"variant": list("ABC")[: len(orders)], "visitors": 10_000, "orders": orders, "refunds": refunds}
    )
    return analyze(frame, conversions=["orders", "refunds"], lower_is_better="refunds", **settings)


@pytest.mark.parametrize(
    ("orders", "refunds", "action", "words"),
    [
        ([500, 650], [100, 100], "ship", "Ship B"),
        ([500, 650], [100, 200], "stop", "B harms refunds, a guardrail"),
        ([500, 900, 650], [100, 200, 100], "ship", "Ship C"),
        ([500, 900, 650], [100, 100, 100], "ship", "also beats the runner-up, C"),
        ([500, 660, 650], [100, 100, 100], "ship", "not clearly ahead of the runner-up, C"),
        ([500, 380, 350], [100, 100, 100], "stop", "every variant is worse"),
        ([500, 500, 350], [100, 100, 100], "no_difference", "a lift of more than 15% is ruled out"),
    ],
)
def test_one_action(orders, refunds, action, words):
    analysis = two_metrics(orders, refunds, guardrails="refunds")
    assert analysis.experiments.action[0] == action
    assert words in page(analysis)


def test_variants_share_alpha():
    assert two_metrics([500, 568], [100] * 2).results.verdict[0] == "better"  # p = 0.03
    assert two_metrics([500, 568, 500], [100] * 3).results.verdict[0] == "inconclusive"


def test_waiting_ends_with_the_plan_or_when_the_least_effect_is_ruled_out():
    assert "about 18 more days" in page(daily([EVEN] * 10))
    assert daily([EVEN] * 10, planned_days=10).experiments.action[0] == "no_difference"
    assert daily([EVEN] * 10, min_effect="30%").experiments.action[0] == "no_difference"
    assert daily([EVEN] * 10, min_effect="5%").experiments.action[0] == "wait"


@pytest.mark.parametrize(("french", "differs"), [(540, False), (400, True)])
def test_only_an_interaction_makes_a_segment_different(french, differs):
    frame = pd.DataFrame(
        {
            "variant": list("ABAB"),
            "country": ["DE", "DE", "FR", "FR"],
            "visitors": 10_000,
            "conversions": [500, 600, 500, french],
        }
    )
    analysis = analyze(frame, segment="country")
    assert list(analysis.results.segment.dropna()) == ["country=DE", "country=FR"]
    assert ("The effect of B differs by country" in page(analysis)) == differs


def test_a_launch_is_judged_against_the_days_own_noise():
    def launched(step):
        conversions = np.resize([430, 570, 500], 28) + np.repeat([0, step], 14)
        return analyze(
            pd.DataFrame({"date": map(day, range(1, 29)), "visitors": 10_000, "conversions": conversions}),
            launch=day(15),
            as_of=day(28),
        )

    assert (row(launched(40)).p_exact < 0.001, row(launched(40)).verdict) == (True, "keep_running")
    assert (row(launched(200)).verdict, row(launched(200)).control) == ("better", "before")
    assert "Not randomised" in page(launched(200))


def test_plan_gives_the_fixed_sample_figure_and_inverts():
    options = {"arms": 2, "alpha": 0.05, "power": 0.8}
    needs = plan(0.05, 0.1, None, None, **options)
    assert needs.fixed_sample_per_arm == 31_234
    assert plan(0.05, None, needs.visitors_per_day, 28, **options).lift == pytest.approx(0.1, abs=1e-4)
    assert plan(0.05, 0.1, needs.visitors_per_day, None, **options).planned_days == 28
    critical = stats.norm.isf(0.025 * 0.9)  # a plan of one day is one look
    expected = (
        critical * (2 * 0.0525 * 0.9475) ** 0.5 + stats.norm.ppf(0.8) * (0.0475 + 0.055 * 0.945) ** 0.5
    ) ** 2 / 0.005**2
    assert plan(0.05, 0.1, None, 1, **options).visitors_per_arm == pytest.approx(expected, rel=2e-3)
    with pytest.raises(Mistake, match="--lift"):
        plan(0.05, None, None, None, **options)


def test_weekly_rows_cover_their_week():
    frame = pd.concat([daily_frame([[(700, 7000), (765, 7000)]], first) for first in (1, 8)])
    analysis = analyze(frame, as_of=day(16))
    assert (row(analysis).verdict, analysis.experiments.status[0]) == ("keep_running", "running")
    assert all(words in page(analysis) for words in ("about 14 more days", "About 560 more conversions a month"))


def test_a_comparison_that_starts_late_waits_for_its_own_week():
    frame = pd.concat(
        [daily_frame([WINS] * 7, first=10).assign(metric="buy"), daily_frame([EVEN] * 16).assign(metric="click")]
    )
    assert [analyze(frame, as_of=day(last)).experiments.action[0] for last in (15, 16)] == ["wait", "ship"]


def test_a_lead_that_ends_within_a_week_is_not_called_no_difference():
    assert "No verdict: B was ahead, but had less than a full week" in page(daily([WINS] * 5, end=day(5)))


def test_a_metric_named_like_a_harm_needs_its_direction():
    frame = pd.DataFrame({"variant": ["A", "B"], "visitors": 10_000, "orders": [500, 650], "refundCount": [100, 200]})
    named = {"conversions": ["orders", "refundCount"]}
    with pytest.raises(Mistake, match="--lower-is-better"):
        analyze(frame, guardrails="refundCount", **named)
    assert "direction" in set(analyze(frame, **named).checks.check)
    for stated, action in (("refundCount", "stop"), ("refundCount=false", "ship")):
        analysis = analyze(frame, guardrails="refundCount", lower_is_better=stated, **named)
        assert (analysis.experiments.action[0], "direction" in set(analysis.checks.check)) == (action, False)
    frame = frame.rename(columns={"refundCount": "crash_free"})
    assert analyze(frame, conversions=["orders", "crash_free"], guardrails="crash_free").experiments.action[0] == "ship"
