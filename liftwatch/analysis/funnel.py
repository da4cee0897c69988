"""Each step of a funnel, given the step before. Past the first step the groups are not randomised."""

import numpy as np

from liftwatch.analysis.daily import TOTAL, VISITORS
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Array, Kind, overlap_name
from liftwatch.model.findings import FunnelStep
from liftwatch.model.report import Estimate
from liftwatch.settings.values import folded
from liftwatch.stats.approximate import z_test
from liftwatch.stats.arrays import Sample, quiet
from liftwatch.stats.intervals import wilson_interval
from liftwatch.stats.posterior import Z_95


@quiet
def describe_funnel(study: Study) -> tuple[list[FunnelStep], list[Estimate]]:
    rates = {folded(panel.metric.name): panel.daily for panel in study.panels if panel.metric.kind is Kind.RATE}
    steps = [rates.get(folded(name)) for name in study.settings.funnel]
    dailies = [step for step in steps if step]
    if len(dailies) < max(len(steps), 2):
        return [], []
    found, estimates, names = [], [], study.arms.names
    for earlier, step in zip([None, *dailies], dailies, strict=False):
        shared_days = ~step.blank if earlier is None else ~step.blank & ~earlier.blank
        visitors, reached = step.sums[[VISITORS, TOTAL], 0][:, shared_days].sum(axis=1)
        before = visitors if earlier is None else earlier.sums[TOTAL, 0, shared_days].sum(axis=0)
        overlap = earlier and study.overlaps.get(folded(overlap_name(earlier.metric.name, step.metric.name)))
        both = overlap.sums[TOTAL, 0].sum(axis=0) if overlap else reached  # counts alone: steps are taken in order
        chances = {"prob_given_previous": Sample.of_counts(np.where(both <= before, both, np.nan), before)}
        independent = None
        if overlap:  # Bayes' rule: P(earlier | step) = P(step | earlier) P(earlier) / P(step)
            chances["prob_previous_given_step"] = Sample.of_counts(both, reached)
            others = Sample.of_counts((reached - both).sum(), (visitors - before).sum())
            p = z_test(Sample.of_counts(both.sum(), before.sum()), others)
            independent = None if np.isnan(p) else bool(p >= 0.05)
        for statistic, sample in chances.items():
            rows = zip(names, sample.mean, *wilson_interval(sample, Z_95), strict=True)
            estimates += [Estimate(step.metric.name, name, statistic, *figures) for name, *figures in rows]
        given = chances["prob_given_previous"]
        p_values: Array = z_test(given.at(np.s_[1:]), given.at(np.s_[:1]))
        part = bool((p_values * len(dailies) * len(p_values) < study.settings.alpha).any())
        forward, *reverse = (dict(zip(names, sample.mean.tolist(), strict=True)) for sample in chances.values())
        found.append(
            FunnelStep(
                step.metric.name,
                earlier.metric.name if earlier else None,
                forward,
                reverse[0] if reverse else {},
                independent,
                part,
            )
        )
    return found, estimates
