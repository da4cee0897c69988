"""Makes the fixture for the current warehouse format: python -m tests.warehouse.formats.make

Run it once for each released format, and never again for that format.
"""

import gzip
import tempfile
from pathlib import Path

from liftwatch.warehouse.connection import MIGRATIONS
from tests.helpers import Folder, cli, day

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = Folder(Path(scratch))
        project.configure(sources='[sources.web]\npath = "counts.csv"\n[sources.shop]\npath = "users.csv"')
        project.write([[(50, 1000), (90, 1000)]] * 8)
        (project.path / "users.csv").write_text("variant,revenue\nA,0\nA,10\nB,0\nB,30\n")
        cli("run", "--date", day(8), cwd=scratch)
        content = gzip.compress((project.path / "warehouse.duckdb").read_bytes(), mtime=0)
        with Path(__file__).with_name(f"{len(MIGRATIONS)}.duckdb.gz").open("xb") as fixture:
            fixture.write(content)
