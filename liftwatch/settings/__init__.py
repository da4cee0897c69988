"""Settings: defined once in `schema`, and read from a file or from keywords."""

from liftwatch.settings.schema import Columns, Email, ExperimentSettings, MetricSettings, Settings, Source

__all__ = ["Columns", "Email", "ExperimentSettings", "MetricSettings", "Settings", "Source"]
