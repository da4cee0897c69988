"""Loading one source."""

import hashlib
from collections.abc import Mapping
from datetime import date
from typing import Any

from liftwatch.errors import MISSPELT, Mistake, near_miss, suggestion
from liftwatch.model.calendar import Calendar, date_of, period_of
from liftwatch.model.report import Problem
from liftwatch.progress import working
from liftwatch.settings.project import Project
from liftwatch.settings.schema import EVERY_METRIC, Settings
from liftwatch.settings.values import folded
from liftwatch.warehouse import facts, load
from liftwatch.warehouse.connection import Unavailable, Warehouse
from liftwatch.warehouse.placing import Reload
from liftwatch.warehouse.reading.extract import extracted

LATE_DATA = 7  # stored days that a query reads again


def load_source(
    project: Project,
    warehouse: Warehouse,
    name: str,
    day: date,
    reload: Reload | None = None,
    frames: Mapping[str, Any] | None = None,
) -> Problem | None:
    """A source that fails stores nothing, and doesn't stop the others."""
    settings = project.settings
    signature = hashlib.sha256(repr((settings.sources[name], settings.metrics, settings.timezone)).encode()).hexdigest()
    with warehouse.transaction() as connection:
        stored_through = load.resume_from(connection, name, signature)
        has_data = name in facts.sources_with_data(connection)
    since = None
    if stored_through is not None and reload is None:
        late = max([LATE_DATA, *(own.lag_days or 0 for own in settings.metrics.values())])
        since = date_of(stored_through + 1 - late)
    elif stored_through is not None and reload and reload.first is not None:
        since = date_of(min(reload.first, stored_through + 1))
    try:
        with extracted(project, name, day, scratch=warehouse.scratch, since=since, frames=frames) as extract:
            if extract is None:
                return None if has_data else Problem(name, "no data yet", failed=False)
            with working(f"Storing {name}"), warehouse.transaction() as connection:
                load.store(connection, name, extract, period_of(day), settings, reload)
                resumable = extract.calendar is Calendar.DATE and not any(metric.per_user for metric in extract.metrics)
                if not (reload and reload.experiment):
                    load.mark_incremental(connection, name, signature if resumable and extract.from_database else None)
    except Unavailable:
        raise
    except Mistake as mistake:
        return Problem(name, str(mistake))
    return None


def require_known_metrics(warehouse: Warehouse, settings: Settings, *, all_read: bool = True) -> None:
    """A misspelt `lower_is_better` would turn a verdict upside down, so it stops the run."""
    with warehouse.transaction() as connection:
        stored = facts.metric_names(connection)
    named = [name for name, own in settings.metrics.items() if name != EVERY_METRIC and own.model_fields_set]
    named += [name for plan in settings.plans for name in (*plan.guardrails, *plan.funnel)]
    known = set(map(folded, stored))
    if not all_read:  # a source that gave nothing may be the one that has the metric
        columns = [source.columns for source in settings.sources.values()]
        known |= {folded(name) for own in columns for name in (*own.conversions, *own.value, *own.count)}
        named = [name for name in named if near_miss(name, stored, MISSPELT)]
    for name in named:
        if stored and folded(name) not in known:
            raise Mistake(f'The settings name the metric "{name}", but no source has it. {suggestion(name, stored)}')
