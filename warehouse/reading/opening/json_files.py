"""JSON and JSON Lines as tables. Values are read as text, since guessed types would settle "03/01/2026" by chance."""

import glob
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.names import known_names
from liftwatch.warehouse.reading.opening.text import is_gzipped, opened
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table
from liftwatch.warehouse.sql import identifier, listed, literal


def json_table(stage: Stage, path: Path, label: str, arm: str) -> Table | None:
    with opened(path, "rb") as file:
        start = file.read(1_000_000)
        # DuckDB reads UTF-8 lists and lines of records by itself.
        if not re.match(rb"\s*\[\s*{[^\0]", start) and not re.match(rb"(?s)\s*{.*?}\s*\n\s*{", start):
            try:
                text = (content := start + file.read()).decode(json.detect_encoding(content))
                records = [record for document in _documents(text) for record in _records(stage, document, label)]
            except (ValueError, RecursionError) as error:
                raise Mistake(f"{label}: can't be read as JSON ({error}). Check that it is whole.") from None
            if not records:
                return None
            (path := stage.new_file()).write_text(json.dumps(records), encoding="utf-8")
    compression = "gzip" if is_gzipped(path) else "uncompressed"
    source = f"{literal(glob.escape(str(path)))}, compression = '{compression}', hive_partitioning = false"
    keys = stage.connection.execute(f"from read_json({source}, map_inference_threshold = -1) limit 0").description
    types = listed(f"{literal(key)}: 'VARCHAR'" for key, *_ in keys)
    columns = listed(column for key, kind, *_ in keys for column in _leaves(key, identifier(key), kind))
    relation = f"(select {columns} from read_json({source}, format = 'auto', columns = {{{types}}}))"
    return typed_table(stage.connection, relation, label, arm)


def _documents(text: str) -> Iterator[Any]:
    """One, or one on each line."""
    decoder, place = json.JSONDecoder(parse_float=str), 0
    while found := re.compile(r"\S").search(text, place):
        document, place = decoder.raw_decode(text, found.start())
        yield document


def _records(stage: Stage, document: Any, label: str) -> list[Any]:
    """From the shapes that pandas and web APIs write."""
    match document:
        case {"columns": [*names], "data": [*rows]} | [[*names], *rows] if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case [*records] if all(isinstance(record, dict) for record in records):
            return records
        case {"schema": _, "data": records}:
            return _records(stage, records, label)
        case {**fields}:
            return _records_within(stage, fields, label)
    raise ValueError("it holds no table")


def _records_within(stage: Stage, fields: dict[Any, Any], label: str) -> list[Any]:
    lists, chosen = dict(_lists_of_records(fields)), list(map(folded, stage.source.sheet))
    lists = {key: records for key, records in lists.items() if folded(key) in chosen} or lists
    if len(lists) > 1:
        raise Mistake(f"{label}: {quoted(lists)} could each hold the rows. Choose one with {setting('sheet')}.")
    if lists:
        return _records(stage, next(iter(lists.values())), label)
    if not all(isinstance(part, dict | list) for part in fields.values()):
        return [fields]
    columns = {key: part if isinstance(part, dict) else dict(enumerate(part)) for key, part in fields.items()}
    index = list(dict.fromkeys(key for cells in columns.values() for key in cells))
    if known_names(map(str, index), stage.named_columns) > known_names(columns, stage.named_columns):
        return [{"index": key} | record for key, record in columns.items()]
    return [{"index": key} | {name: cells.get(key) for name, cells in columns.items()} for key in index]


def _lists_of_records(fields: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for key, part in fields.items():
        if isinstance(part, dict):
            yield from ((f"{key}.{inner}", records) for inner, records in _lists_of_records(part))
        elif isinstance(part, list) and part and all(isinstance(record, dict | list) for record in part):
            yield key, part


def _leaves(name: str, cell: str, kind: Any) -> Iterator[str]:
    """A nested field is a column such as "properties.variant"."""
    if kind.id != "struct":
        yield f"{cell} as {identifier(name)}"
        return
    for key, inner in kind.children:
        path = literal("/" + key.replace("~", "~0").replace("/", "~1"))
        yield from _leaves(f"{name}.{key}", f"json_extract_string({cell}, {path})", inner)
