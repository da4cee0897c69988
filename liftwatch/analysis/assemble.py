"""Puts the methods' figures together into a report on each experiment."""

from collections.abc import Mapping, Sequence
from itertools import islice

import numpy as np
from scipy import special

from liftwatch.analysis.action import decide
from liftwatch.analysis.bootstrap import Bootstrap
from liftwatch.analysis.changes import find_changes
from liftwatch.analysis.daily import TOTAL
from liftwatch.analysis.funnel import describe_funnel
from liftwatch.analysis.methods import Figures
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.programme import measured
from liftwatch.analysis.results import FIGURES, result_rows
from liftwatch.analysis.study import Study
from liftwatch.analysis.typical_day import describe_days
from liftwatch.analysis.verdict import VERDICTS, verdicts
from liftwatch.model.calendar import Calendar
from liftwatch.model.report import Arm, Comparison, MetricReport, Report
from liftwatch.settings.values import folded
from liftwatch.stats.arrays import log_ratio, quiet
from liftwatch.stats.interaction import heterogeneity_p
from liftwatch.stats.shrinkage import shrink


def reports(
    studies: Sequence[Study],
    methods: Sequence[list[Figures]],
    resampled: list[Bootstrap],
    priors: Mapping[str, Mapping[str, float]],
) -> list[Report]:
    """`methods` and `resampled` have one entry for each panel; `priors` gives scales by experiment and metric."""
    panels = (
        ({name: figure for part in (*parts, bootstrap.figures) for name, figure in part.items()}, bootstrap)
        for bootstrap, *parts in zip(resampled, *methods, verdicts(studies), strict=True)
    )
    return [
        _report(study, list(islice(panels, len(study.panels))), priors.get(study.facts.name, {})) for study in studies
    ]


@quiet
def _report(study: Study, found: list[tuple[Figures, Bootstrap]], scales: Mapping[str, float]) -> Report:
    metrics, rows = [], []
    for panel, (figures, bootstrap) in zip(study.panels, found, strict=True):
        figures["shrunk_lift"] = np.full(panel.usable.shape, np.nan)
        if (scale := scales.get(folded(panel.metric.name))) and study.arms.design.randomised:
            log_lift, variance = measured(panel.metric, panel.variant, panel.control)
            sound = panel.usable & ~study.failed[:, None] & (panel.control.mean > 0)
            figures["shrunk_lift"][sound] = np.expm1(shrink(log_lift, variance * panel.noise.factor, scale))[sound]
        metrics.append(_metric_report(study, panel, figures, bootstrap))
        rows.append(result_rows(study, panel, figures))
    traffic, day_fits, day_estimates = describe_days(study)
    funnel, funnel_estimates = describe_funnel(study)
    estimates = [
        *(estimate for _, bootstrap in found for estimate in bootstrap.estimates),
        *day_estimates,
        *funnel_estimates,
    ]
    periods = study.periods
    return Report(
        name=study.facts.name,
        settings=study.settings,
        design=study.arms.design,
        calendar=study.facts.calendar,
        state=study.facts.state,
        periods=periods,
        elapsed=int(study.plan.elapsed[-1]),
        planned_days=study.plan.days,
        step=study.plan.step,
        split_changes=[(int(periods[one.start]), one.counted_from - one.start) for one in study.panels[0].changes],
        decision=decide(study, metrics),
        metrics=metrics,
        checks=study.checks,
        estimates=[estimate for estimate in estimates if np.isfinite(estimate.value)],
        changes=find_changes(study),
        traffic=traffic,
        day_fits=day_fits,
        funnel=funnel,
        results={name: np.concatenate([part[name] for part in rows]) for name in rows[0]},
    )


def _metric_report(study: Study, panel: Panel, figures: Figures, bootstrap: Bootstrap) -> MetricReport:
    names, totals = study.arms.names, panel.daily.sums[TOTAL, 0]
    best = dict(zip(panel.variants, figures["prob_best"][0, -1].tolist(), strict=True))
    left_for_control = max(1 - sum(best.values()), 0) if best else np.nan
    plain, comparable = (np.array(sample.at((0, -1))).T.tolist() for sample in (panel.totals, panel.arms))
    arms = [
        Arm(
            name,
            plain[arm][0],
            float(totals[:, arm].sum()),
            plain[arm][1],
            *comparable[arm],
            prob_best=best.get(arm, left_for_control),
        )  # type: ignore[misc]
        for arm, name in enumerate(names)
    ]
    comparisons = _comparisons(study, panel, figures, bootstrap)
    saved = 1 - panel.arms.variance[0, -1].sum() / panel.totals.variance[0, -1].sum()
    return MetricReport(
        metric=panel.metric,
        role=panel.role,
        lower_is_better=panel.sign < 0,
        arms=arms,
        comparisons=[one for one in comparisons if not one.segment],
        segments=[one for one in comparisons if one.segment],
        differing=_differing_segments(study, panel, figures),
        daily_sizes=panel.daily.sizes[0],
        daily_totals=totals,
        cap=panel.daily.cap,
        traffic_saved=float(saved) if panel.metric.covariate else np.nan,
        distributions=bootstrap.distributions,
    )


def _comparisons(study: Study, panel: Panel, figures: Figures, bootstrap: Bootstrap) -> list[Comparison]:
    last = {name: figures[name][:, -1].tolist() for name in (*FIGURES, "z", "boundary")}
    found, names = [], study.arms.names
    for segment, index in np.argwhere(panel.present[:, -1]).tolist():
        cell, variant = (segment, -1, index), panel.variants[index]
        since, everyone = figures["since"][cell], segment == 0
        found.append(
            Comparison(
                segment=panel.daily.segments[segment],
                variant=names[variant],
                control=names[panel.controls[cell]] if panel.controls[cell] >= 0 else None,
                visitors=float(panel.totals.size[segment, -1, variant]),
                mean=float(panel.variant.mean[cell]),
                control_mean=float(panel.control.mean[cell]),
                verdict=VERDICTS[figures["verdict"][cell]],
                decided_on=int(study.periods[since])
                if since >= 0 and study.facts.calendar is not Calendar.NONE
                else None,
                withdrawn=_withdrawn(study, panel, figures, index) if everyone else None,
                lifts=np.array([figures[name][0, :, index] for name in ("lift", "lift_low", "lift_high")])
                if everyone
                else None,
                resampled=bootstrap.histograms.get(index) if everyone else None,
                **{name: values[segment][index] for name, values in last.items()},
            )
        )
    return found


def _withdrawn(study: Study, panel: Panel, figures: Figures, index: int) -> str | None:
    verdict, since, words = figures["verdict"][0, :, index], figures["since"][0, :, index], study.facts.calendar.words
    for past in reversed(study.facts.past_verdicts if panel.role == "primary" else ()):
        day = np.flatnonzero(study.periods == past.period)
        undone = len(day) and past.verdict not in (VERDICTS[verdict[day[0]]], VERDICTS[verdict[-1]])
        if undone and past.variant == study.arms.names[panel.variants[index]]:
            return f'The earlier verdict "{past.verdict}" is withdrawn: restated counts or changed settings undo it.'
    earlier = np.flatnonzero((since >= 0) & (verdict != verdict[-1]))
    if not len(earlier) or study.facts.state.one_look:
        return None
    day = earlier[-1]
    reason = "a check failed" if study.failed[day + 1] else "the lift changed sign"
    return (
        f'The verdict "{VERDICTS[verdict[day]]}" of {words(study.periods[since[day]])} was withdrawn on '
        f"{words(study.periods[day + 1])}: {reason}."
    )


def _differing_segments(study: Study, panel: Panel, figures: Figures) -> list[tuple[str, str]]:
    """Tested at the level of the day's look, shared among the segment columns, so it too may be read daily."""
    columns = np.array([segment.partition("=")[0] for segment in panel.daily.segments])
    if len(columns) == 1 or study.failed[-1]:
        return []
    log_lift, variance = log_ratio(panel.variant.at(np.s_[:, -1]), panel.control.at(np.s_[:, -1]))
    variance = np.where(
        variance < 0.4, variance * panel.noise.factor[:, -1], np.nan
    )  # under about five conversions, no estimate
    names = list(dict.fromkeys(columns[1:].tolist()))
    levels = 2 * special.ndtr(-figures["boundary"][0, -1]) / len(names)
    return [
        (name, study.arms.names[variant])
        for name in names
        for index, variant in enumerate(panel.variants)
        if heterogeneity_p(log_lift[columns == name, index], variance[columns == name, index]) < levels[index]
    ]
