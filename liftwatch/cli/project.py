"""The commands that work on a project's warehouse."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liftwatch.cli import terminal
from liftwatch.cli.options import Day, all_days_option, project_option, verbose_option
from liftwatch.errors import Mistake, suggestion
from liftwatch.files import write_whole
from liftwatch.model.tables import PUBLIC_TABLES
from liftwatch.progress import say, working
from liftwatch.settings.project import Project, read_project

if TYPE_CHECKING:
    from liftwatch.flows.common import RunSummary


@click.command()
@project_option
@click.option("--date", "day", type=Day(), help="The report day; yesterday if not given.")
@click.option("--resend", is_flag=True, help="Send the digest even to those who have had it.")
@verbose_option
def run(folder: Path, day: date | None, resend: bool, verbose: bool) -> None:
    """The daily flow: load, analyse, render, send."""
    from liftwatch.flows.server import prefect_api

    project = read_project(folder)
    _require_past(project, day, "--date")
    with prefect_api(project, verbose=verbose):
        from liftwatch.flows.daily import daily

        summary = daily(str(project.folder), day, resend).content
    _finish(project, summary)


@click.command()
@project_option
@click.option("--from", "first", type=Day(), help="The first day to reload.")
@click.option("--to", "last", type=Day(), help="The last day to reload; yesterday if not given.")
@click.option("--experiment", metavar="NAME", help="Reload only this experiment.")
@click.option("--dask", metavar="ADDRESS", help="Run the statistics on this Dask scheduler's workers.")
@verbose_option
def backfill(
    folder: Path, first: date | None, last: date | None, experiment: str | None, dask: str | None, verbose: bool
) -> None:
    """Results for every past day, and the site. Sends nothing."""
    from liftwatch.flows.server import prefect_api

    project = read_project(folder)
    _require_past(project, last, "--to")
    if first and first > (last or project.yesterday()):
        raise Mistake(
            f"--from is {first}, which is after the last day, {last or project.yesterday()}. Give an earlier day."
        )
    with prefect_api(project, verbose=verbose):
        from liftwatch.flows import backfill as flows

        flow, in_flight = flows.on_dask(dask) if dask else (flows.backfill, 2)
        summary = flow(str(project.folder), first, last, experiment, in_flight).content
    _finish(project, summary)


@click.command()
@project_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4200,
    show_default=True,
    help="The port of Prefect's UI, on loopback.",
)
@verbose_option
def schedule(folder: Path, port: int, verbose: bool) -> None:
    """Stay up, and run the daily flow on its schedule."""
    from liftwatch.flows.server import prefect_api

    project = read_project(folder)
    with prefect_api(project, verbose=verbose, ui_port=port) as url:
        from liftwatch.flows.schedule import serve_daily

        where = f" Prefect's UI is at {url.removesuffix('/api')}" if url.startswith("http://127.0.0.1") else ""
        say(f'Running on the schedule "{project.settings.schedule}", {project.settings.timezone}.{where}')
        serve_daily(project, datetime.now(UTC))


@click.command()
@project_option
@click.option(
    "--format", "form", type=click.Choice(["csv", "json", "parquet"]), help="As --out's extension says, or else csv."
)
@click.option(
    "--table",
    type=click.Choice(PUBLIC_TABLES),
    default="results",
    show_default=True,
    help="For CSV and Parquet; JSON has all five.",
)
@all_days_option
@click.option("--out", type=Path, metavar="FILE", help="Write here, not to standard output.")
def export(folder: Path, form: str | None, table: str, all_days: bool, out: Path | None) -> None:
    """Print the stored results."""
    from liftwatch.warehouse import export as tables
    from liftwatch.warehouse.connection import Warehouse

    project = _with_warehouse(folder)
    form = form or (out.suffix.lower()[1:] if out else "")
    if form in ("xlsx", "xls", "ods"):
        raise Mistake(
            f"--out is a workbook, {out}, which export doesn't write. Name a .csv file; spreadsheets open it."
        )
    with Warehouse(project.warehouse).reading() as connection, working("Exporting"):
        if form == "json":
            content = tables.as_json(connection, all_days=all_days)
        else:
            content = (tables.as_parquet if form == "parquet" else tables.as_csv)(connection, table, all_days=all_days)
    if out and out.resolve() == project.warehouse:
        raise Mistake(f"--out is the warehouse itself, {out}. Name another file.")
    write_whole(out, content) if out else terminal.write_bytes(content)


@click.command()
@click.argument("experiment")
@project_option
def forget(experiment: str, folder: Path) -> None:
    """Remove an experiment that was loaded by mistake."""
    from liftwatch.publish import publish_site
    from liftwatch.refresh import editions
    from liftwatch.warehouse import facts, load
    from liftwatch.warehouse.connection import sole_writer

    project = _with_warehouse(folder)
    with sole_writer(project) as warehouse:
        with warehouse.transaction() as connection:
            if experiment not in (known := facts.sizes(connection)):
                raise Mistake(
                    f'The warehouse has no experiment "{experiment}". {suggestion(experiment, sorted(known))}'
                )
            load.forget(connection, experiment)
        if edition := editions.latest_edition(warehouse):
            publish_site(project.site, warehouse, edition, with_digest=False)
    say(f'Forgot "{experiment}". If a source still has it, the next run loads it again.')


def _with_warehouse(folder: Path) -> Project:
    project = read_project(folder)
    if not project.warehouse.exists():
        raise Mistake(
            f"{project.warehouse}: nothing is stored yet. Start with `liftwatch run` or `liftwatch backfill`."
        )
    return project


def _require_past(project: Project, day: date | None, option: str) -> None:
    """The site is never rewound, so one mistyped year would stop the digests until then."""
    if day and day > project.today():
        raise Mistake(f"{option} is {day}, which hasn't come yet. Give {project.today()} or earlier.")


def _finish(project: Project, summary: "RunSummary") -> None:
    terminal.show_verdicts(summary.summaries, project.site)
    failed = {problem.name for problem in summary.problems if problem.failed}
    terminal.finish(
        summary.problems,
        anything_read=bool(project.settings.sources.keys() - failed) and bool(summary.summaries or failed <= {"mail"}),
    )
