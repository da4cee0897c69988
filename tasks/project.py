"""The tasks that read or write the project. They run in the flow's own process, which holds the lock."""

from datetime import date, datetime

from liftwatch import publish
from liftwatch.model.calendar import period_of
from liftwatch.model.report import Problem
from liftwatch.refresh import batches, editions, sources
from liftwatch.refresh.batches import Batch
from liftwatch.refresh.editions import Edition
from liftwatch.send import digest
from liftwatch.settings.project import Project
from liftwatch.tasks.sealed import Sealed, step
from liftwatch.tasks.statistics import Rendered
from liftwatch.warehouse.connection import Warehouse
from liftwatch.warehouse.placing import Reload


class Run:
    """Not a dataclass, so that Prefect doesn't look inside, where the settings may hold secrets."""

    def __init__(self, project: Project, warehouse: Warehouse, asked: date) -> None:
        self.project, self.warehouse = project, warehouse
        self.day = editions.report_day(warehouse, asked)
        self.problems: list[Problem] = []


@step
def load(run: Run, source: str, reload: Reload | None) -> None:
    run.problems += filter(None, [sources.load_source(run.project, run.warehouse, source, run.day, reload)])


@step
def find_outdated(run: Run) -> Sealed[list[Batch]]:
    sources.require_known_metrics(run.warehouse, run.project.settings, all_read=not run.problems)
    work, absent = batches.outdated(
        run.warehouse, run.project.settings, period_of(run.day), publish.pages_in(run.project.site)
    )
    run.problems += absent
    return Sealed(work)


@step
def save(run: Run, rendered: Sealed[Rendered]) -> int:
    """Pages first: if the run is killed in between, the old fingerprints have them redone."""
    (batch, reports, problems), summaries, files = rendered.content
    publish.write_files(run.project.site, files)
    batches.save(run.warehouse, batch, reports, summaries)
    run.problems += problems
    return len(batch.states)


@step
def publish_site(run: Run, *, is_news: bool) -> Sealed[Edition]:
    edition = editions.record_edition(run.warehouse, run.day, run.problems, quiet=not is_news)
    publish.publish_site(run.project.site, run.warehouse, edition, with_digest=is_news)
    return Sealed(edition)


@step
def send_digest(run: Run, edition: Sealed[Edition], now: datetime, *, resend: bool) -> None:
    run.problems += digest.send_digest(run.project, run.warehouse, edition.content, now, resend=resend)
