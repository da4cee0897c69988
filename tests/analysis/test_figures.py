"""Small inputs whose right figures were computed with SciPy 1.17."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from liftwatch import analyze
from tests.helpers import estimate, html_of, page, row, totals


def test_a_clear_win():
    result = row(totals((200, 4000), (260, 4000)))
    assert (result.lift, result.p_exact, result.p_approx, result.prob_better) == approx(
        (0.3, 0.004557, 0.004603, 0.998024), abs=1e-6
    )
    assert (result.credible_low, result.credible_high) == approx((0.0871, 0.5546), abs=1e-4)
    assert (result.bootstrap_low, result.bootstrap_high) == approx((0.088, 0.559), abs=0.012)  # four standard errors
    assert result.p_simulated == approx(0.0043, abs=4 * (0.0043 / 15_000) ** 0.5)
    assert result.expected_loss == approx(3.0e-6, abs=5e-8)
    assert result.verdict == "better"


def test_against_a_baseline():
    analysis = totals((130, 1000), baseline=0.1)
    result = row(analysis)
    assert (result.p_exact, result.p_approx, result.prob_better) == approx((0.002202, 0.001874, 0.998993), abs=1e-6)
    assert pd.isna(result.control)
    assert "Not randomised" in page(analysis)
    assert row(totals((1, 100), baseline=0.05)).p_exact == approx(0.06527, abs=1e-5)


def test_nobody_has_converted():
    analysis = totals((0, 30), (0, 40))
    result = row(analysis)
    assert np.isnan([result.lift, result.bootstrap_low, result.bootstrap_high]).all()
    assert (result.p_exact, result.prob_better) == approx((1, 0.430556), abs=1e-5)
    assert "nobody has converted" in page(analysis)


def test_no_conversions_in_the_control():
    analysis = totals((0, 1000), (12, 1000))
    result = row(analysis)
    assert np.isnan(result.lift)
    assert result.lift_low > 0
    assert (result.p_exact, result.prob_better, result.verdict) == (
        approx(0.000472, abs=1e-6),
        approx(0.999883, abs=1e-6),
        "better",
    )
    assert "+1.2 points" in page(analysis)


def test_everybody_converts():
    analysis = totals((40, 40), (40, 40))
    rates = analysis.estimates
    assert len(rates) == 4
    assert ((rates.low >= 0) & (rates.low < rates.high) & (rates.high <= 1)).all()
    assert "nan" not in page(analysis).lower().split()


def test_rare_conversions():
    result = row(totals((3, 100_000), (12, 100_000)))
    assert (result.p_exact, result.prob_better) == approx((0.03515, 0.989367), abs=1e-5)


def test_a_huge_experiment_is_never_called_certain():
    analysis = totals((5_829_225, 11_521_918), (5_760_959, 11_521_918))
    assert row(analysis).p_exact == approx(6.126e-178, rel=1e-3, abs=0)
    assert row(analysis).p_simulated > 0
    assert "100%" not in page(analysis)
    assert "under 0.0001" in page(analysis)


def test_likely_better_is_not_a_verdict():
    analysis = totals((315, 10_000), (357, 10_000))
    result = row(analysis)
    assert (result.prob_better, result.p_exact) == approx((0.9502, 0.1076), abs=1e-4)
    assert result.verdict == "inconclusive"
    assert "95% likely to be better than A. That says which way the data leans, but a verdict needs more" in page(
        analysis
    )


def test_lower_is_better():
    analysis = totals((100, 1000), (70, 1000), lower_is_better="conversions")
    result = row(analysis)
    assert (result.prob_better, result.lift, result.verdict) == (approx(0.991883, abs=1e-6), approx(-0.3), "better")
    assert "Ship B: it lowers conversions by about 30%" in page(analysis)
    assert 'class="bar good"' in html_of(analysis)


def test_better_and_best_are_told_apart():
    analysis = totals((100, 1000), *[(120, 1000)] * 4)
    assert list(analysis.results.prob_better) == approx([0.923183] * 4, abs=1e-6)
    assert list(analysis.results.prob_best) == approx([0.248492] * 4, abs=1e-5)
    assert "Chance it is better 92% 25% that it is the best of all" in page(analysis)


def test_negative_means_keep_their_sign():
    result = row(analyze(pd.DataFrame({"variant": ["A", "B"], "visitors": 500, "mean": [-8, -6], "variance": 25})))
    assert (result.mean - result.control_mean, result.lift, result.verdict) == (2, 0.25, "better")
    assert 0 < result.lift_low < 0.25 < result.lift_high


def test_a_ratio_takes_its_variance_by_user():
    users = pd.DataFrame({"variant": list("AABB"), "revenue": [20, 60, 40, 120], "orders": [1, 3, 2, 6]})
    result = row(analyze(users, value="revenue", per="orders"))
    assert (result.mean, result.control_mean, result.lift, result.visitors) == (20, 20, 0, 2)
    assert np.isnan(result.p_approx)  # every user has exactly 20 an order, so nothing varies


def test_the_rate_has_a_bootstrap_interval():
    rate = estimate(totals((200, 4000), (260, 4000)), "rate", "A")
    assert (rate.value, rate.low, rate.high) == approx(
        (0.05, 173 / 4000, 227 / 4000), abs=1.01 / 4000
    )  # binomial quantiles


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_with_no_control_each_arm_meets_the_best_of_the_others(lower_is_better):
    analysis = totals(
        (100, 2000), (200, 2000), (150, 2000), names="xyz", control="none", lower_is_better=lower_is_better
    )
    assert list(analysis.results.control) == (["z", "x", "x"] if lower_is_better else ["y", "z", "y"])
    assert analysis.results.prob_best.sum() == approx(1)
    assert analysis.experiments.winner[0] == ("x" if lower_is_better else "y")
