"""One panel's figures as rows of the `results` table."""

import numpy as np

from liftwatch.analysis.methods import Figures
from liftwatch.analysis.panel import Panel
from liftwatch.analysis.study import Study
from liftwatch.analysis.verdict import VERDICTS
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Array, Kind

FIGURES = (
    "lift", "lift_low", "lift_high", "p_exact", "p_approx", "p_simulated", "bootstrap_low", "bootstrap_high",
    "prob_better", "prob_best", "credible_low", "credible_high", "expected_loss", "shrunk_lift",
)  # fmt: skip


def result_rows(study: Study, panel: Panel, figures: Figures) -> dict[str, Array]:
    cells = segment, day, index = np.nonzero(panel.present)
    names, calendar = np.array([*study.arms.names, None], object), study.facts.calendar
    arm, control, since = np.array(panel.variants, int)[index], panel.controls[cells], figures["since"][cells]
    dates = np.append(np.where(calendar is Calendar.DATE, study.periods, np.nan), np.nan)
    numbers = np.where(
        calendar is Calendar.DATE, study.plan.elapsed, np.where(calendar is Calendar.NONE, np.nan, study.periods)
    )
    rows = {
        "experiment": np.full(len(day), study.facts.name, object),
        "metric": np.full(len(day), panel.metric.name, object),
        "segment": np.array([None, *panel.daily.segments[1:]], object)[segment],
        "date": dates[day],
        "day": numbers[day],
        "variant": names[arm],
        "control": names[control],
    }
    for prefix, which in (("", arm), ("control_", control)):
        size, mean, _ = (np.where(which < 0, np.nan, field) for field in panel.totals.at((segment, day, which)))
        conversions = np.where(size == 0, 0, np.rint(size * mean))
        rows[f"{prefix}visitors"] = size * (np.nan if panel.metric.kind is Kind.COUNT else 1)
        rows[f"{prefix}conversions"] = conversions * (np.nan if panel.metric.kind is Kind.VALUE else 1)
        rows[f"{prefix}mean"] = np.where(which < 0, panel.control.mean[cells], mean)
    rows |= {name: figures[name][cells] for name in FIGURES}
    rows["verdict"] = np.array([verdict.value for verdict in VERDICTS], object)[figures["verdict"][cells]]
    return rows | {"decided_on": dates[since]}
