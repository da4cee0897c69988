"""Our side of the events benchmark: the load alone, into a warehouse."""

import json
import sys
import time
from pathlib import Path

import chardet  # noqa: F401 (imported on first use, and neither side's imports are timed)
import clevercsv  # noqa: F401

from benchmarks.projects import LAST_DAY
from liftwatch.refresh.sources import load_source
from liftwatch.settings.keywords import settings_from_keywords
from liftwatch.settings.project import Project
from liftwatch.warehouse.connection import Warehouse

if __name__ == "__main__":
    began, warehouse, (assignments, events) = time.perf_counter(), Warehouse(), sys.argv[2:]
    settings = settings_from_keywords("shop", [assignments], {"events": events, "conversions": "purchase"})
    load_source(Project(Path(), settings), warehouse, "shop", LAST_DAY)
    with warehouse.reading() as connection:
        totals = connection.execute("select sum(visitors), sum(total) from counts where variant = 'B'").fetchone()
    print(json.dumps([time.perf_counter() - began, totals]))
