"""From the verdicts to one action."""

import math

import numpy as np

from liftwatch.analysis.study import Study
from liftwatch.analysis.verdict import earliest_win
from liftwatch.model.facts import Kind
from liftwatch.model.report import Action, Arm, Comparison, Decision, MetricReport, Verdict
from liftwatch.stats.arrays import Sample
from liftwatch.stats.intervals import mean_t, rate_z


def decide(study: Study, metrics: list[MetricReport]) -> Decision:
    primary, sign, plan = metrics[0], study.panels[0].sign, study.plan
    ranked = sorted(primary.comparisons, key=lambda one: math.inf if math.isnan(one.z) else -_gain(one, sign))
    if study.failed[-1]:
        return Decision(Action.FIX_DATA)
    if not ranked:
        return Decision(Action.WAIT if study.panels[0].variants else None, days_left=plan.days - int(plan.elapsed[-1]))
    harms = tuple(
        (one.variant, metric.metric.name)
        for metric in metrics
        for one in metric.comparisons
        if metric.role == "guardrail" and one.verdict is Verdict.WORSE
    )
    harmful = {variant for variant, _ in harms}
    open_ = [one for one in ranked if one.verdict is not Verdict.WORSE and one.variant not in harmful]
    if not open_:
        return Decision(Action.STOP, ranked[0], harms=harms)
    if winner := next((one for one in open_ if one.verdict is Verdict.BETTER), None):
        second = next((one.variant for one in ranked if one is not winner and one.variant not in harmful), None)
        beats = second is not None and _beats(study, primary, winner, second)
        return Decision(Action.SHIP, winner, second, beats, harms)
    elapsed, least = int(plan.elapsed[-1]), study.settings.min_effect
    week_left = earliest_win(plan.days) - elapsed
    too_small = [least is not None and week_left <= 0 and primary.best_case(one) < least for one in open_]
    if all(one.verdict is Verdict.INCONCLUSIVE or small for one, small in zip(open_, too_small, strict=True)):
        return Decision(
            Action.NO_DIFFERENCE, max(open_, key=lambda one: np.nan_to_num(primary.best_case(one))), harms=harms
        )
    only_the_week = week_left > 0 and open_[0].z > open_[0].boundary
    return Decision(Action.WAIT, open_[0], harms=harms, days_left=week_left if only_the_week else plan.days - elapsed)


def _gain(comparison: Comparison, sign: int) -> float:
    return sign * (comparison.mean - comparison.control_mean)


def _beats(study: Study, primary: MetricReport, winner: Comparison, second: str) -> bool:
    def sample(arm: Arm) -> Sample:
        return Sample(*np.array([[arm.size], [arm.comparable_mean], [arm.variance]]))

    arms = {arm.name: arm for arm in primary.arms}
    statistic = rate_z if primary.metric.kind is Kind.RATE else mean_t
    return bool(
        study.panels[0].sign * statistic(sample(arms[winner.variant]), sample(arms[second]))[0] > winner.boundary
    )
