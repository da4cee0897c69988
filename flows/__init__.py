"""Prefect flows, the schedule, and Prefect's start-up."""

import liftwatch.tasks  # noqa: F401 (turns Prefect's telemetry off before anything imports it)
