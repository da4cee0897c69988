"""Ten times the input may cost at most twelve times the time: python -m benchmarks.scaling"""

import tempfile
from pathlib import Path

from benchmarks.projects import LAST_DAY, LIFTWATCH, counts
from benchmarks.timing import process

SIZES = {
    "100 variants": ("arms", 100),
    "500 segments": ("segments", 500),
    "20 metrics": ("metrics", 20),
    "Three years of days": ("days", 1100),
    "5 billion visitors an arm": ("visitors", 180_000_000),
    "1,000 experiments": ("experiments", 1000),
}


def report(frame, path, *options):
    frame.to_excel(path, index=False) if path.suffix == ".xlsx" else frame.to_csv(path, index=False)
    metrics = [part for name in frame if name.startswith("conversions") for part in ("--conversions", name)]
    return process([*LIFTWATCH, "report", path, "--as-of", LAST_DAY, *metrics, *options], path.parent)


def show(name, small, large):
    print(
        f"| {name} | {small.seconds:.1f} s | {large.seconds:.1f} s, "
        f"{large.megabytes:,.0f} MB | {large.seconds / small.seconds:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| `report` on | A tenth of it | All of it | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (dimension, size) in SIZES.items():
            show(name, *(report(counts(**{dimension: part}), Path(folder, "a.csv")) for part in (size // 10, size)))
        books = (counts(segments=segments).rename(columns={"segment": "page"}) for segments in (100, 1000))
        show("A workbook of 56,000 rows", *(report(book, Path(folder, "a.xlsx")) for book in books))
