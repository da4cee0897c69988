"""The backfill: results for every past day, and the site. It sends nothing."""

import os
from datetime import date
from typing import Any

from prefect import flow

from liftwatch.errors import Mistake, suggestion
from liftwatch.flows.common import RunSummary, bring_up_to_date, opened
from liftwatch.model.calendar import period_of
from liftwatch.tasks import NO_TELEMETRY
from liftwatch.tasks.project import publish_site
from liftwatch.tasks.sealed import Sealed
from liftwatch.warehouse.placing import Reload


@flow(name="liftwatch-backfill", persist_result=False)
def backfill(
    project: str, first: date | None = None, last: date | None = None, experiment: str | None = None, in_flight: int = 2
) -> Sealed[RunSummary]:
    with opened(project, last) as (run, asked):
        bring_up_to_date(
            run,
            Reload(period_of(first) if first else None, period_of(asked) if last else None, experiment),
            in_flight=in_flight,
        )
        summaries = publish_site(run, is_news=False).content.summaries
        known = [one.name for one in summaries] + [problem.name for problem in run.problems]
        if experiment is not None and experiment not in known:
            raise Mistake(f'--experiment is "{experiment}", but no source has it. {suggestion(experiment, known)}')
        return Sealed(RunSummary(run.day, summaries, run.problems))


def on_dask(address: str) -> tuple[Any, int]:
    """The backfill flow with its statistics on a cluster, and how many batches keep that cluster busy."""
    try:
        from distributed import Client
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise Mistake('--dask needs an extra. Run: pip install "liftwatch[dask]"') from None
    try:
        with Client(address, timeout=10) as client:  # type: ignore[no-untyped-call]
            # Before a worker imports Prefect, or it would report usage and start a server of its own.
            shared = {
                name: os.environ[name]
                for name in (*NO_TELEMETRY, "PREFECT_API_URL", "PREFECT_LOGGING_LEVEL")
                if name in os.environ
            }
            client.run(lambda: os.environ.update(shared))
            workers = len(client.nthreads())
    except (OSError, ValueError) as error:
        raise Mistake(
            f"--dask: no cluster answers at {address} ({error}). Give a scheduler's address, as tcp://host:8786."
        ) from None
    if not workers:
        raise Mistake(f"--dask: the cluster at {address} has no workers. Start some with `dask worker {address}`.")
    return backfill.with_options(task_runner=DaskTaskRunner(address=address)), 2 * workers
