"""Serving the daily flow as a Prefect deployment."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from prefect import get_client, serve
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from liftwatch.flows.daily import scheduled
from liftwatch.progress import say
from liftwatch.settings import Settings
from liftwatch.settings.project import Project
from liftwatch.templates.links import slug
from liftwatch.warehouse import news
from liftwatch.warehouse.connection import sole_writer


def is_owed(project: Project, now: datetime) -> bool:
    """Has the schedule come round since the last report? Prefect drops the runs that it missed."""
    last_due = next(
        CronSim(project.settings.schedule, now.astimezone(ZoneInfo(project.settings.timezone)), reverse=True)
    )
    with sole_writer(project) as warehouse, warehouse.transaction() as connection:
        reported = news.latest_report_day(connection, backfills_too=False)
    return reported is None or reported < last_due.date() - timedelta(1)


def prefect_schedule(settings: Settings) -> Schedule:
    """In cron, a day must match both its fields if either starts with a star. Prefect has to be told."""
    either = not CronSim(settings.schedule, datetime.min).day_and
    return Cron(settings.schedule, timezone=settings.timezone, day_or=either)


def serve_daily(project: Project, now: datetime) -> None:
    """Returns on SIGTERM or Ctrl-C."""
    deployment = scheduled.to_deployment(
        name=slug(project.folder.name),
        schedules=[prefect_schedule(project.settings)],
        parameters={"project": str(project.folder)},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    if is_owed(project, now):
        say("A report is owed, so it runs now.")
        with get_client(sync_client=True) as client:
            client.create_flow_run_from_deployment(deployment.apply())  # type: ignore[union-attr, arg-type]
    serve(deployment, limit=1, print_starting_message=False)  # type: ignore[arg-type]
