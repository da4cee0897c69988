"""Finding a source's files, and opening each by its format."""

import glob
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.settings.parse import stem_of
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table
from liftwatch.warehouse.reading.text import cell_text, grid_table, text_table
from liftwatch.warehouse.sql import listed, literal

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
LARGEST_WORKBOOK = 10**9  # bytes, unpacked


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


def _open(stage: Stage, path: Path, label: str, arm: str, sheets: tuple[str, ...]) -> Iterator[Table | None]:
    suffix, location = Path(path.name.lower().removesuffix(".gz")).suffix, literal(glob.escape(str(path)))
    if not path.stat().st_size:
        return
    if suffix in WORKBOOKS:
        yield from _sheets(stage, path, label, arm, sheets)
    elif suffix in (".parquet", ".pq"):
        yield typed_table(stage.connection, f"read_parquet({location})", label, arm)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        # Read as text, since guessed types would turn "03/01/2026" into one date or the other.
        packing = f"compression = '{'gzip' if path.suffix.lower() == '.gz' else 'uncompressed'}'"
        keys = stage.connection.execute(f"describe from read_json({location}, {packing})").fetchall()
        columns = listed(f"{literal(key)}: 'VARCHAR'" for key, *_ in keys)
        yield typed_table(
            stage.connection, f"read_json({location}, format = 'auto', {packing}, columns = {{{columns}}})", label, arm
        )
    else:
        yield text_table(stage, path, label, arm)


def _sheets(stage: Stage, path: Path, label: str, arm: str, wanted: tuple[str, ...]) -> list[Table]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK:
                raise Mistake(f"{label}: it unpacks to over 1 GB, the limit for a workbook. Save it as CSV or Parquet.")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if wanted or sheet.visible == SheetVisibleEnum.Visible]
        if missing := [name for name in wanted if folded(name) not in map(folded, names)]:
            raise Mistake(f"{label}: {setting('sheet')} is {quoted(missing)}, but the sheets are {quoted(names)}.")
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
            if not wanted or folded(name) in map(folded, wanted)
        }
    except CalamineError as error:
        raise Mistake(f"{label}: can't be read as a workbook ({error}). Save it again, without a password.") from None

    def table_of(name: str) -> Table | None:
        def rows() -> Iterator[tuple[int, list[str]]]:
            return enumerate(([cell_text(cell) for cell in row] for row in grids[name]), start=1)

        return grid_table(stage, rows, f'{label}, sheet "{name}"', name, "typed", "row")

    tables = [table for table in map(table_of, grids) if table]
    with_data = [table for table in tables if stage.looks_like_data(table)] or tables[:1]
    stage.notes += [
        f"Left out {table.label}: it has none of the columns." for table in tables if table not in with_data
    ]
    return [replace(with_data[0], arm=arm)] if len(with_data) == 1 else with_data
