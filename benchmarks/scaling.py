"""Ten times the input may cost at most twelve times the time: python -m benchmarks.scaling [WORD of a row…]"""

import json
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import pandas as pd

from benchmarks.projects import DATA, LAST_DAY, LIFTWATCH, counts
from benchmarks.timing import process

SIZES = {
    "100 variants": ("arms", 100),
    "500 segments": ("segments", 500),
    "20 metrics": ("metrics", 20),
    "Three years of days": ("days", 1100),
    "5 billion visitors an arm": ("visitors", 180_000_000),
    "1,000 experiments": ("experiments", 1000),
}
COMMANDS = ("report", "analyze", "init --from", "check", "backfill", "run", "export")
ANALYZE = "import json, sys, liftwatch; liftwatch.analyze(sys.argv[1], **json.loads(sys.argv[2])).results"


def inputs():
    """A name, a tenth of the rows and all of them, a file name, and the settings."""
    for name, (dimension, size) in SIZES.items():
        yield name, [counts(**{dimension: part}) for part in (size // 10, size)], "a.csv", {}
    pages = [counts(segments=segments).rename(columns={"segment": "page"}) for segments in (500, 5000)]
    yield "A workbook of 280,000 rows", pages, "a.xlsx", {}
    if (DATA / "upworthy.csv").exists():
        tests = pd.read_csv(DATA / "upworthy.csv").rename(columns={"clicks": "conversions"})
        yield "`upworthy.csv`", [tests[: len(tests) // 10], tests], "a.csv", {"control": ["none"]}


def every_command(frame, path, settings):
    frame.to_excel(path, index=False) if path.suffix == ".xlsx" else frame.to_csv(path, index=False)
    settings = settings | {"conversions": [name for name in frame if name.startswith("conversions")]}
    options = [part for key, values in settings.items() for value in values for part in (f"--{key}", value)]
    keywords = {key: values[0] if len(values) == 1 else values for key, values in settings.items()}
    commands = [
        [*LIFTWATCH, "report", path, "--as-of", LAST_DAY, *options],
        [sys.executable, "-c", ANALYZE, path, json.dumps(keywords | {"as_of": str(LAST_DAY)})],
        [*LIFTWATCH, "init", "--from", path, *options],
        [*LIFTWATCH, "check"],
        [*LIFTWATCH, "backfill", "--to", LAST_DAY - timedelta(1)],
        [*LIFTWATCH, "run", "--date", LAST_DAY],
        [*LIFTWATCH, "export", "--all-days"],
    ]
    return [process(command, path.parent) for command in commands]


if __name__ == "__main__":
    print(f"| Input | {' | '.join(f'`{name}`' for name in COMMANDS)} | Most memory | Longest silence |")
    print("|---" * (len(COMMANDS) + 3) + "|")
    for name, frames, file, settings in inputs():
        if any(word in name for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
                small, large = map(every_command, frames, (Path(first, file), Path(second, file)), [settings] * 2)
            times = (
                f"{whole.seconds:.1f} s ({whole.seconds / tenth.seconds:.1f}×)"
                for tenth, whole in zip(small, large, strict=True)
            )
            memory, (silence, command) = (
                max(one.megabytes for one in large),
                max(zip((one.silence for one in large), COMMANDS, strict=True)),
            )
            print(f"| {name} | {' | '.join(times)} | {memory:,.0f} MB | {silence:.1f} s, `{command}` |", flush=True)
