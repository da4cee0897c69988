"""The command that tries a project out, and changes nothing."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from liftwatch.cli.options import project_option
from liftwatch.errors import Mistake
from liftwatch.progress import printable, say
from liftwatch.settings.project import Project, read_project


@click.command()
@project_option
def check(folder: Path) -> None:
    """Try the settings, each source and the mail login. Changes nothing."""
    from liftwatch.send.chat import channel

    project = read_project(folder)
    click.echo("ok: settings")
    faults, any_sound = _try_sources(project)
    _show("sources and experiments", faults)
    trials: dict[str, Callable[[], object]] = {}
    if project.settings.email.smtp:
        trials["mail login"] = partial(_try_mail, project.settings.email.smtp)
    for number, url in enumerate(project.settings.notify, start=1):
        trials[f"notify {number}"] = partial(channel, url, number)
    undelivered = [fault for name, trial in trials.items() for fault in _show(name, _faults_of(trial))]
    sys.exit(2 if faults and not any_sound else 1 if faults or undelivered else 0)


def _show(name: str, faults: list[str]) -> list[str]:
    if faults:
        say(f"FAILED: {name}: " + "\n".join(faults))
    else:
        click.echo(f"ok: {name}")
    return faults


def _faults_of(trial: Callable[[], object]) -> list[str]:
    try:
        trial()
    except Mistake as mistake:
        return [str(mistake)]
    return []


def _try_sources(project: Project) -> tuple[list[str], bool]:
    """The faults, and whether a run would publish anything in spite of them."""
    from liftwatch.model.calendar import period_of
    from liftwatch.refresh import batches, sources
    from liftwatch.warehouse.connection import Warehouse

    warehouse, settings, day = Warehouse(), project.settings, project.yesterday()
    try:
        if project.warehouse.exists():
            with Warehouse(project.warehouse).reading():
                pass
        loads = (sources.load_source(project, warehouse, name, day) for name in settings.sources)
        problems = list(filter(None, loads))
        sources.require_known_metrics(warehouse, settings, all_read=not problems)
    except Mistake as mistake:
        return [str(mistake)], False
    found, any_sound = batches.try_all(warehouse, settings, period_of(day))
    for problem in (problems := problems + found):
        if not problem.failed:
            click.echo(printable(f"note: {problem}"))
    return [str(problem) for problem in problems if problem.failed], any_sound


def _try_mail(url: str) -> None:
    from liftwatch.send.smtp import MailServer

    with MailServer(url) as server:
        server.connect()
