"""From a batch's facts to its reports and pages. These touch no file, so they can run on a cluster."""

from typing import NamedTuple

from liftwatch.analysis import assemble, methods
from liftwatch.analysis.bootstrap import Bootstrap, bootstraps
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Facts
from liftwatch.model.news import Summary
from liftwatch.model.report import Problem, Report
from liftwatch.refresh import batches
from liftwatch.refresh.batches import Batch
from liftwatch.settings import Settings
from liftwatch.tasks.sealed import Sealed, step
from liftwatch.templates import pages
from liftwatch.templates.summary import summarise

Figures = Sealed[list[methods.Figures]]


class Prepared(NamedTuple):
    batch: Batch
    studies: list[Study]
    problems: list[Problem]


class Decided(NamedTuple):
    batch: Batch
    reports: list[Report]
    problems: list[Problem]


class Rendered(NamedTuple):
    decided: Decided
    summaries: list[Summary]
    files: dict[str, str]


@step
def check_data(work: Sealed[tuple[Batch, list[Facts], Settings]]) -> Sealed[Prepared]:
    batch, experiments, settings = work.content
    return Sealed(Prepared(batch, *batches.prepare_all(experiments, settings)))


@step
def exact_tests(prepared: Sealed[Prepared]) -> Figures:
    return Sealed(methods.exact_tests(prepared.content.studies))


@step
def approximate_tests(prepared: Sealed[Prepared]) -> Figures:
    return Sealed(methods.approximate_tests(prepared.content.studies))


@step
def posterior(prepared: Sealed[Prepared]) -> Figures:
    return Sealed(methods.posteriors(prepared.content.studies))


@step
def bootstrap(prepared: Sealed[Prepared]) -> Sealed[list[Bootstrap]]:
    return Sealed(bootstraps(prepared.content.studies))


@step
def verdict(prepared: Sealed[Prepared], figures: list[Figures], resampled: Sealed[list[Bootstrap]]) -> Sealed[Decided]:
    batch, studies, problems = prepared.content
    reports = assemble.reports(studies, [part.content for part in figures], resampled.content, batch.priors)
    return Sealed(Decided(batch, reports, problems))


@step
def render(decided: Sealed[Decided]) -> Sealed[Rendered]:
    reports = decided.content.reports
    return Sealed(Rendered(decided.content, [summarise(report) for report in reports], pages.experiment_files(reports)))
