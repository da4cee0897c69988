import numpy as np
import pandas as pd
import pytest

from liftwatch import Mistake, analyze
from tests.helpers import check, daily, daily_frame, day, page, row, totals

EVEN = [(50, 1000), (50, 1000)]


def test_an_arm_with_no_rows():
    analysis = totals((30, 600), (30, 600), weights="A=1,B=1,C=1")
    assert set(analysis.results.verdict) == {"invalid"}
    assert '"C" has no visitors' in check(analysis, "empty_arm").detail


def test_a_control_on_its_own_is_not_a_series():
    assert totals((30, 600)).experiments.action[0] == "fix_data"


def test_an_uneven_split_passes_when_planned_and_warns_when_not():
    arms = (450, 9020), (49, 980)
    assert check(totals(*arms, weights={"A": 90, "B": 10}), "sample_ratio").outcome == "pass"
    guessed = check(totals(*arms), "sample_ratio")
    assert (guessed.outcome, "90/10" in guessed.detail) == ("warn", True)
    assert check(totals(*arms, weights="A=1,B=1"), "sample_ratio").outcome == "fail"


def test_a_split_that_fits_nothing():
    analysis = totals((500, 10_000), (465, 9300))
    assert (row(analysis).verdict, analysis.experiments.action[0]) == ("invalid", "fix_data")
    assert all(part in page(analysis) for part in ("10,000", "9,300", "redirect", "--weights"))
    assert row(totals((500, 10_000), (465, 9300), weights="none")).verdict == "inconclusive"


@pytest.mark.parametrize("lag", [{}, {"lag_days": 0}])
def test_a_ramp_is_compared_within_its_periods(lag):
    analysis = daily([[(900, 9000), (100, 1000)]] * 7 + [[(200, 5000), (200, 5000)]] * 7, **lag)
    result = row(analysis)
    assert (result.lift, result.verdict, result.p_exact) == (
        pytest.approx(0),
        "keep_running",
        pytest.approx(1, abs=0.05),
    )
    assert result.prob_better == pytest.approx(0.5, abs=0.02)
    assert "The split changed on 9 Mar 2026" in page(analysis)
    assert ("7 days from then are left out" in page(analysis)) == (not lag)


@pytest.mark.parametrize("lag", [{}, {"lag_days": 0}])
def test_simpsons_paradox(lag):
    assert row(daily([[(250, 1000), (200, 1000)]] + [[(90, 1800), (8, 200)]] * 6, **lag)).lift == pytest.approx(-0.2)


def test_a_ramp_in_mid_day_is_no_fault_but_a_drift_or_an_outage_is():
    def verdicts(shares):
        return set(
            daily(
                [[(500, round(10_000 * (1 - share))), (50, round(10_000 * share))] for share in shares], all_days=True
            ).results.verdict
        )

    assert "invalid" not in verdicts([0.1] * 4 + [0.37] + [0.5] * 4)
    assert "invalid" in verdicts(np.linspace(0.5, 0.44, 14))
    assert "invalid" in verdicts(np.linspace(0.1, 0.5, 9))
    assert "invalid" in verdicts([0.5] * 4 + [0.4] + [0.5] * 4)


def test_impossible_counts_harm_only_their_own_experiment():
    frame = pd.DataFrame(
        {
            "experiment": list("xxyy"),
            "variant": list("ABAB"),
            "conversions": [3, 14, 200, 260],
            "visitors": [12, 11, 4000, 4000],
        }
    )
    analysis = analyze(frame)
    assert list(analysis.results.verdict) == ["invalid", "better"]
    assert (analysis.results.conversions[0], analysis.results.visitors[0]) == (14, 11)
    assert '"B" has 14 "conversions" of 11 visitors' in analysis.checks.query("outcome == 'fail'").detail.item()


def test_one_days_conversions_may_exceed_its_visitors():
    assert row(daily([EVEN, [(30, 10), (28, 10)]])).verdict == "keep_running"


def running_totals(days):
    return [[(50 * number, 1000 * number)] * 2 for number in range(1, days + 1)]


@pytest.mark.parametrize(("days", "outcome"), [(3, "pass"), (4, "warn"), (6, "warn"), (7, "fail")])
def test_running_totals_are_never_summed_in_silence(days, outcome):
    found = check(daily(running_totals(days)), "cumulative")
    assert (found.outcome, "`cumulative`" in found.detail) == (outcome, outcome != "pass")


def test_saying_what_the_counts_are_settles_it():
    assert row(daily(running_totals(7), cumulative=True)).visitors == 7000
    summed = row(daily(running_totals(7), cumulative=False))
    assert (summed.visitors, summed.verdict) == (28_000, "keep_running")


@pytest.mark.parametrize(("last", "verdict"), [((149, 2990), "keep_running"), ((50, 1000), "invalid")])
def test_running_totals_may_fall_only_as_a_restatement_would(last, verdict):
    assert row(daily([*running_totals(3), [last, last]], cumulative=True)).verdict == verdict


def test_a_blank_leaves_the_day_out_in_every_arm():
    analysis = daily([EVEN, [(50, 1000), (None, 1000)], EVEN])
    assert (row(analysis).visitors, row(analysis).control_visitors) == (2000, 2000)
    assert "3 Mar 2026" in check(analysis, "missing_days").detail


def test_what_only_warns():
    gap = analyze(daily_frame([EVEN] * 5).drop([4, 5]), as_of=day(5))
    stopped = daily([EVEN] * 3 + [[(0, 1000), (0, 1000)]])
    noisy = daily([[(100, 1000), (50, 1000)], [(50, 1000), (100, 1000)]] * 4)
    for analysis, name in ((gap, "missing_days"), (stopped, "conversions_stopped"), (noisy, "extra_noise")):
        assert (check(analysis, name).outcome, row(analysis).verdict) == ("warn", "keep_running")
    assert row(noisy).lift_high > 2 * row(daily([[(75, 1000)] * 2] * 8)).lift_high


def test_the_split_check_uses_visitors_and_a_moved_denominator_warns():
    frame = pd.DataFrame({"variant": ["A", "B"], "visitors": 10_000, "clicks": [1000, 1300], "orders": [100, 130]})
    analysis = analyze(frame, conversions="orders", per={"orders": "clicks"})
    assert (check(analysis, "sample_ratio").outcome, check(analysis, "denominator").outcome) == ("pass", "warn")
    assert (row(analysis).visitors, row(analysis).lift) == (1300, 0)


def test_an_arm_from_before_the_start_leaves_no_trace():
    days = [
        [*arms, (20 * number, 1000 * number)][: 3 if number < 6 else 2]
        for number, arms in enumerate(running_totals(14), 1)
    ]
    result = row(daily(days, cumulative=True, start=day(6)))
    assert (result.control_conversions, result.control_visitors, result.lift) == (450, 9000, 0)


def test_of_several_running_totals_on_a_day_the_last_stands():
    frame = daily_frame(running_totals(4)).assign(
        date=np.repeat(pd.date_range("2026-03-02 06:00", periods=4, freq="12h"), 2)
    )
    assert row(analyze(frame, cumulative=True)).visitors == 4000


def test_a_segment_with_no_row_keeps_its_running_total():
    german, french = (daily_frame(running_totals(5)).assign(segment=name) for name in ("DE", "FR"))
    results = analyze(pd.concat([german.drop([4, 5]), french]), cumulative=True, as_of=day(5)).results
    assert (list(results.visitors), set(results.verdict)) == ([10_000, 5000, 5000], {"keep_running"})


def test_a_step_away_from_the_planned_split_warns():
    days = [[(100, 1000), (33, 333)]] * 7, [[(100, 1000)] * 2] * 7
    assert [
        check(daily(one + other, weights="A=1,B=1"), "sample_ratio").outcome for one, other in (days, days[::-1])
    ] == ["pass", "warn"]


def test_counts_with_no_denominator_need_even_arms():
    frame = daily_frame([[(900, 0), (100, 0)]] * 3).drop(columns="visitors")
    assert "equal traffic" in check(analyze(frame, count="conversions"), "sample_ratio").detail
    with pytest.raises(Mistake, match="no denominator"):
        analyze(frame, count="conversions", weights="A=9,B=1")
