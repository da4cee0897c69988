"""Prefect tasks: thin wrappers of the functions that `report` and `analyze` call directly."""

import os

# Prefect reports usage from the moment it is imported, and every module that imports it comes through here.
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
os.environ.update(NO_TELEMETRY)
