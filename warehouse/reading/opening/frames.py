"""A DataFrame as a table."""

from typing import Any

from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table


def frame_table(stage: Stage, frame: Any, label: str, arm: str) -> Table:
    name = stage.new_name()
    stage.connection.register(name, _flat(frame) if hasattr(frame, "reset_index") else frame)
    return typed_table(stage.connection, name, label, arm)


def _flat(frame: Any) -> Any:
    """What pandas has and SQL lacks: an index of labels, headings in several levels, and periods."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, levels)).strip() for levels in frame.columns], axis="columns")
    periods = [name for name, kind in frame.dtypes.items() if kind.name.startswith("period")]
    return frame.assign(**{str(name): frame[name].dt.start_time for name in periods}) if periods else frame
