"""The daily flow: load, analyse, render, send."""

from datetime import UTC, date, datetime

from prefect import flow

from liftwatch.errors import Mistake
from liftwatch.flows.common import RunSummary, bring_up_to_date, opened
from liftwatch.progress import say
from liftwatch.tasks.project import publish_site, send_digest
from liftwatch.tasks.sealed import Sealed


@flow(name="liftwatch-daily", persist_result=False)
def daily(project: str, day: date | None = None, resend: bool = False) -> Sealed[RunSummary]:
    """Reports on `day`, or yesterday. Every earlier day is in the results too, so missed runs need no more."""
    with opened(project, day) as (run, asked):
        bring_up_to_date(run)
        edition = publish_site(run, is_news=asked == run.day)
        if asked == run.day:
            send_digest(run, edition, datetime.now(UTC), resend=resend)
        else:
            say(f"{run.day} has been reported already, so the site stays at that day and nothing is sent.")
        return Sealed(RunSummary(run.day, edition.content.summaries, run.problems))


@flow(name="liftwatch-scheduled", persist_result=False)
def scheduled(project: str) -> None:
    """The daily flow for a deployment, where nobody reads an exit status: it fails if any part did."""
    try:
        summary = daily.fn(project).content
        if failures := [str(problem) for problem in summary.problems if problem.failed]:
            raise Mistake("\n".join(failures))
    except Exception as error:  # Prefect's own logs are off unless --verbose
        say(str(error) if isinstance(error, Mistake) else f"The run failed: {error!r}. --verbose shows where.")
        raise
    say(f"Reported {summary.day}.")
