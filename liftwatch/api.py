"""One-off reports with no project and no Prefect: the flows' own steps, on a warehouse in memory."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liftwatch import publish
from liftwatch.analysis import assemble, bootstrap, methods
from liftwatch.errors import Mistake
from liftwatch.model.calendar import period_of
from liftwatch.model.report import Problem, Report
from liftwatch.progress import working
from liftwatch.refresh import batches, sources
from liftwatch.refresh.editions import Edition, record_edition
from liftwatch.settings.keywords import settings_from_keywords, source_name
from liftwatch.settings.project import Project
from liftwatch.templates import pages
from liftwatch.templates.summary import summarise
from liftwatch.warehouse import export
from liftwatch.warehouse.connection import Warehouse

if TYPE_CHECKING:
    import pandas as pd

SHOWN_IN_A_NOTEBOOK = 5


@dataclass(frozen=True, repr=False)
class Analysis:
    """The five output tables as DataFrames, and the report."""

    warehouse: Warehouse
    edition: Edition
    reports: list[Report]
    all_days: bool

    @property
    def results(self) -> "pd.DataFrame":
        return self._table("results")

    @property
    def experiments(self) -> "pd.DataFrame":
        return self._table("experiments")

    @property
    def checks(self) -> "pd.DataFrame":
        return self._table("checks")

    @property
    def estimates(self) -> "pd.DataFrame":
        return self._table("estimates")

    @property
    def switchpoints(self) -> "pd.DataFrame":
        return self._table("switchpoints")

    @property
    def problems(self) -> list[Problem]:
        """The experiments that couldn't be analysed."""
        return self.edition.problems

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the pages, with `index.html` as the way in."""
        with working("Writing pages", len(self.reports)) as advance:
            for report in self.reports:
                publish.write_files(Path(folder), pages.experiment_files([report]))
                advance(1)
        publish.publish_site(Path(folder), self.warehouse, self.edition, with_digest=False)

    def __repr__(self) -> str:
        return "\n".join(f"{summary.name}: {summary.headline}" for summary in self.edition.summaries)

    def _repr_html_(self) -> str:
        shown = sorted(self.reports, key=lambda report: report.name)[:SHOWN_IN_A_NOTEBOOK]
        frames = "".join(
            f'<iframe title="{html.escape(one.name)}" sandbox style="width:100%;height:720px;border:0" '
            f'srcdoc="{html.escape(pages.on_its_own(pages.experiment_page(one)))}"></iframe>'
            for one in shown
        )
        more = len(self.reports) - len(shown)
        return frames + (f"<p>And {more:,} more: <code>.save(folder)</code> writes them all.</p>" if more else "")

    def _table(self, name: str) -> "pd.DataFrame":
        with self.warehouse.reading() as connection:
            return export.as_frame(connection, name, all_days=self.all_days)


def analyze(
    data: Any, /, *, as_of: date | str | None = None, all_days: bool = False, name: str | None = None, **settings: Any
) -> Analysis:
    """Analyses a DataFrame, a file, a glob or a list of files. The keywords are the options of `liftwatch report`.

    Raises `liftwatch.Mistake`, which says where, what and the mend, if nothing can be analysed.
    """
    warehouse, project, day = _loaded(data, as_of, name, settings)
    work, problems = batches.outdated(warehouse, project.settings, period_of(day), has_page=lambda _: False)
    analysed: list[Report] = []
    with working("Analysing", sum(len(batch.states) for batch in work)) as advance:
        for batch in work:
            studies, failures = batches.prepare_all(batches.read_facts(warehouse, batch.states), project.settings)
            figures = [
                method(studies) for method in (methods.exact_tests, methods.approximate_tests, methods.posteriors)
            ]
            reports = assemble.reports(studies, figures, bootstrap.bootstraps(studies), batch.priors)
            batches.save(warehouse, batch, reports, [summarise(report) for report in reports])
            analysed += reports
            problems += failures
            advance(len(batch.states))
    if not analysed:
        raise Mistake(str(problems[0]))
    return Analysis(warehouse, record_edition(warehouse, day, problems, quiet=True), analysed, all_days)


def require_analysable(files: list[str], settings: dict[str, Any]) -> None:
    """Raises what `analyze` would, without its statistics."""
    warehouse, project, day = _loaded(files, None, None, dict(settings))
    problems, any_sound = batches.try_all(warehouse, project.settings, period_of(day))
    if not any_sound:
        raise Mistake(str(problems[0]))


def _loaded(
    data: Any, as_of: date | str | None, name: str | None, settings: dict[str, Any]
) -> tuple[Warehouse, Project, date]:
    frames: dict[str, Any] = {}
    paths, events = _paths("path", data, frames), settings.pop("events", None)
    if events is not None:
        settings["events"] = _paths("events", events, frames)
    name = name or source_name(paths)
    project = Project(Path(), settings_from_keywords(name, paths, settings))
    day, warehouse = _as_date(as_of) if as_of else project.today(), Warehouse()
    if problem := sources.load_source(project, warehouse, name, day, frames=frames):
        empty = f"{', '.join(paths) or 'The frame'}: no rows up to the report day, {day}."
        raise Mistake(problem.detail if problem.failed else empty)
    sources.require_known_metrics(warehouse, project.settings)
    return warehouse, project, day


def _paths(part: str, data: Any, frames: dict[str, Any]) -> list[str]:
    """Anything that is not a path is a frame, and goes into `frames`."""
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, Sequence) and all(isinstance(path, str | os.PathLike) for path in data):
        return [os.fspath(path) for path in data]
    if isinstance(data, Mapping | Sequence):
        import pandas as pd

        data = pd.DataFrame(data)
    if not hasattr(data, "columns"):
        raise Mistake(f"Give a DataFrame or the path of a file, not a {type(data).__name__}.")
    frames[part] = data
    return []


def _as_date(as_of: date | str) -> date:
    try:
        return date.fromisoformat(str(as_of)[:10])
    except ValueError:
        raise Mistake(f'`as_of` is "{as_of}". Write a date as 2026-01-31.') from None
