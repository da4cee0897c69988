"""SIGKILL at random moments of a run; the next run must end as an undisturbed one does: python -m benchmarks.kills"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import duckdb

from benchmarks.projects import LAST_DAY, LIFTWATCH, counts, write_project


def outcome(folder):
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as connection:
        tables = {
            name: repr(connection.execute(f"from {name} order by all").fetchall())
            for (name,) in connection.execute("show tables").fetchall()
        }
    files = (path for part in ("site", "outbox") for path in (folder / part).rglob("*") if path.is_file())
    return tables | {str(path.relative_to(folder)): path.read_bytes() for path in files}


def survives_kills(scratch, kills, variables=None):
    """Half the runs start from nothing, and half from the day before. Returns how many kills landed."""

    def start(folder, day=LAST_DAY):
        """Returns once the run holds the lock, since a kill before that tests nothing."""
        (lock := folder / ".liftwatch" / "lock").unlink(missing_ok=True)
        run = subprocess.Popen(
            [*LIFTWATCH, "run", "--date", str(day)],
            cwd=folder,
            env=os.environ | (variables or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while not lock.exists() and run.poll() is None:
            time.sleep(0.005)
        return run

    fresh = write_project(scratch / "fresh", web=counts(30, 15))
    used = shutil.copytree(fresh, scratch / "used")
    assert start(used, LAST_DAY - timedelta(1)).wait() == 0
    expected, spans = {}, {}
    for origin in (fresh, used):
        run, began = start(undisturbed := shutil.copytree(origin, scratch / f"{origin.name}-undisturbed")), time.time()
        assert run.wait() == 0
        expected[origin], spans[origin] = (
            outcome(undisturbed),
            (undisturbed / "warehouse.duckdb").stat().st_mtime - began,
        )
    rng, landed = random.Random(1), 0
    for attempt in range(10 * kills):
        origin = (fresh, used)[landed % 2]
        run = start(folder := shutil.copytree(origin, scratch / str(attempt)))
        time.sleep(rng.uniform(0, spans[origin]))
        run.kill()
        landed += run.wait() != 0
        assert all(page.read_bytes().endswith(b"</html>") for page in folder.glob("site/**/*.html")), (
            "a page was half-written"
        )
        assert start(folder).wait() == 0
        different = {name for name, _ in outcome(folder).items() ^ expected[origin].items()}
        assert not different, different
        shutil.rmtree(folder)
        if landed == kills:
            break
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(survives_kills(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 50), "kills, and nothing lost")
