"""Finding a source's files, and opening each by its format."""

import glob
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import duckdb

from liftwatch.errors import Mistake
from liftwatch.settings.keywords import stem_of
from liftwatch.warehouse.reading.opening.json_files import json_table
from liftwatch.warehouse.reading.opening.text import text_table
from liftwatch.warehouse.reading.opening.workbook import sheet_tables
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table
from liftwatch.warehouse.sql import parquet


def file_tables(stage: Stage, patterns: tuple[str, ...], *, sheets: tuple[str, ...] = ()) -> list[Table]:
    labels = list(
        {(stage.folder / label).resolve(): label for pattern in patterns for label in _matches(stage, pattern)}.values()
    )
    stems = [stem_of(label) for label in labels]
    tables: list[Table] = []
    for label, stem in zip(labels, stems, strict=True):
        path = stage.folder / Path(label).expanduser()
        arm = stem if stems.count(stem) == 1 else path.resolve().parent.name
        try:
            found = [table for table in _open(stage, path, label, arm, sheets) if table]
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, duckdb.Error) as error:
            reason = getattr(error, "strerror", None) or str(error).splitlines()[0]
            raise Mistake(
                f"{label}: can't be read ({reason}). Check that it is whole, and is what its extension says."
            ) from None
        tables += found
        stage.notes += [] if found else [f"{label} is empty."]
    return tables


def _matches(stage: Stage, pattern: str) -> list[str]:
    path = stage.folder / Path(pattern).expanduser()
    if path.is_dir():
        raise Mistake(f'{pattern}: this is a folder. Name its files, as "{Path(pattern) / "*.csv"}".')
    if path.exists():
        return [pattern]
    if not glob.has_magic(pattern):
        raise Mistake(f"{pattern}: no such file in {stage.folder.resolve()}. Check the path.")
    found = glob.glob(str(Path(pattern).expanduser()), root_dir=stage.folder, recursive=True)  # noqa: PTH207
    # "~$" marks Excel's lock on a workbook that someone has open.
    files = sorted(name for name in found if (stage.folder / name).is_file() and not Path(name).name.startswith("~$"))
    stage.notes += [] if files else [f"No file matches {pattern}."]
    return files


def _open(stage: Stage, path: Path, label: str, arm: str, sheets: tuple[str, ...]) -> Sequence[Table | None]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not path.stat().st_size:
        return []
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return sheet_tables(stage, path, label, arm, sheets)
    if suffix in (".parquet", ".pq"):
        return [typed_table(stage.connection, parquet(path, partitioned="=" in str(Path(label).parent)), label, arm)]
    return [(json_table if suffix in (".json", ".jsonl", ".ndjson") else text_table)(stage, path, label, arm)]
