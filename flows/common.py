"""What the daily flow and the backfill both do."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from liftwatch.model.news import Summary
from liftwatch.model.report import Problem
from liftwatch.progress import working
from liftwatch.refresh.batches import read_facts
from liftwatch.settings.project import read_project
from liftwatch.tasks.project import Run, find_outdated, load, save
from liftwatch.tasks.sealed import Sealed
from liftwatch.tasks.statistics import approximate_tests, bootstrap, check_data, exact_tests, posterior, render, verdict
from liftwatch.warehouse.connection import sole_writer
from liftwatch.warehouse.placing import Reload


class RunSummary(NamedTuple):
    day: date
    summaries: list[Summary]
    problems: list[Problem]


@contextmanager
def opened(folder: str, day: date | None) -> Iterator[tuple[Run, date]]:
    """The run, and the day that was asked for."""
    project = read_project(Path(folder))
    asked = day or project.yesterday()
    with sole_writer(project) as warehouse:
        yield Run(project, warehouse, asked), asked


def bring_up_to_date(run: Run, reload: Reload | None = None, *, in_flight: int = 1) -> None:
    """Each batch is saved as it ends, so an interrupted run resumes where it stopped."""
    for source in run.project.settings.sources:
        load(run, source, reload)
    work, pending = find_outdated(run).content, deque[Any]()
    with working("Analysing", sum(len(batch.states) for batch in work)) as advance:
        for batch in work:
            experiments = read_facts(run.warehouse, batch.states)
            prepared: Any = check_data.submit(Sealed((batch, experiments, run.project.settings)))
            figures: Any = [method.submit(prepared) for method in (exact_tests, approximate_tests, posterior)]
            resampled: Any = bootstrap.submit(prepared)
            decided: Any = verdict.submit(prepared, figures, resampled)
            pending.append(render.submit(decided))
            while len(pending) >= (in_flight if batch is not work[-1] else 1):
                advance(save(run, pending.popleft().result()))
