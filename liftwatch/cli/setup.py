"""The commands that make a project, or try one out."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from liftwatch.cli.options import given, project_option, settings_options, verbose_option
from liftwatch.cli.project import run
from liftwatch.errors import Mistake
from liftwatch.files import write_whole
from liftwatch.progress import printable
from liftwatch.settings.parse import FILE_NAME, Project, read_project


@click.command()
@click.argument("folder", type=Path, default=Path("demo"), metavar="[DIR]")
@verbose_option
@click.pass_context
def demo(context: click.Context, folder: Path, verbose: bool) -> None:
    """Make a project of simulated experiments, and run it."""
    from liftwatch.cli.simulated import write_demo

    write_demo(folder)
    context.invoke(run, folder=folder, verbose=verbose)
    click.echo(f"Email: {max(read_project(folder).outbox.glob('????-??-??.eml'))}")


@click.command()
@click.argument("folder", type=Path, default=Path(), metavar="[DIR]")
@click.option("--from", "files", multiple=True, metavar="FILE", help="Fill the settings in from this file or glob.")
@settings_options
def init(folder: Path, files: tuple[str, ...], **options: Any) -> None:
    """Write a commented liftwatch.toml."""
    from liftwatch.cli.starter import starter_settings

    if (path := folder / FILE_NAME).exists():
        raise Mistake(f"{path} exists already. Edit it, or name another folder.")
    write_whole(path, starter_settings(folder, list(files), given(options)).encode())
    click.echo(
        f"Wrote {path}. {'Next' if files else 'Name your files in it, then'}: liftwatch check, and liftwatch run."
    )


@click.command()
@project_option
def check(folder: Path) -> None:
    """Try the settings, each source and the mail login. Changes nothing."""
    from liftwatch.send.chat import channel

    project = read_project(folder)
    trials: dict[str, Callable[[], object]] = {"sources and experiments": partial(_try_sources, project)}
    if project.settings.email.smtp:
        trials["mail login"] = partial(_try_mail, project.settings.email.smtp)
    trials |= {
        f"notify {number}": partial(channel, url, number) for number, url in enumerate(project.settings.notify, start=1)
    }
    click.echo("ok: settings")
    status = 0
    for name, trial in trials.items():
        try:
            trial()
            click.echo(f"ok: {name}")
        except Mistake as mistake:
            click.echo(printable(f"FAILED: {name}: {mistake}"), err=True)
            status = max(status, 1 if isinstance(mistake, _InPart) or not name.startswith("sources") else 2)
    sys.exit(status)


class _InPart(Mistake):
    """A run would publish the rest."""


def _try_sources(project: Project) -> None:
    from liftwatch.model.calendar import period_of
    from liftwatch.refresh import batches, sources
    from liftwatch.warehouse import facts
    from liftwatch.warehouse.connection import Warehouse

    if project.warehouse.exists():
        with Warehouse(project.warehouse).reading():
            pass
    warehouse, settings, day = Warehouse(), project.settings, project.yesterday()
    problems = [problem for name in settings.sources if (problem := sources.load_source(project, warehouse, name, day))]
    if not problems:
        with warehouse.reading() as connection:
            sources.require_known_metrics(settings, facts.metric_names(connection))
    work, absent = batches.outdated(warehouse, settings, period_of(day), has_page=lambda _: False)
    sound = 0
    for batch in work:
        studies, failures = batches.prepare_all(batches.read_batch(warehouse, batch), settings)
        sound, problems = sound + len(studies), problems + failures
    for problem in problems + absent:
        if not problem.failed:
            click.echo(printable(f"note: {problem.name}: {problem.detail}"))
    if faults := [f"{problem.name}: {problem.detail}" for problem in problems if problem.failed]:
        raise (_InPart if sound else Mistake)("\n".join(faults))


def _try_mail(url: str) -> None:
    from liftwatch.send.smtp import MailServer

    with MailServer(url) as server:
        server.connect()
