"""A source's own `where` and `query` over files. They see numbers as numbers, however those were written."""

import re
from dataclasses import replace

from liftwatch.model.calendar import Calendar
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.layout.clutter import is_empty
from liftwatch.warehouse.reading.layout.totals import TOTAL, says
from liftwatch.warehouse.reading.names import USUAL_NAMES
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table
from liftwatch.warehouse.reading.values.complaints import complaint
from liftwatch.warehouse.reading.values.dates import Moment, local
from liftwatch.warehouse.reading.values.numbers import number, number_pattern
from liftwatch.warehouse.sql import identifier, listed, literal, subquery

NUMBER = re.compile(rf"(?!-?0\d)(?:{number_pattern('.')}|{number_pattern(',')})")  # 007 is a label


def reshaped(stage: Stage, tables: list[Table], query: str) -> Table:
    """The result of the query, in which the files are the table `data`."""
    parts = []
    for table in tables:
        total = f"coalesce({says(table, 0)}, false)" if table.types[0] == "VARCHAR" else "false"
        columns = listed([*_by_name(stage, table, {}, query), f"{literal(table.arm)} as source_file"])
        parts.append(f"select {columns} from {table.sql} where not ({is_empty(table)} or {total})")
    result = stage.new_name()
    stage.connection.execute(f"create view data as {' union all by name '.join(parts)}")
    stage.connection.execute(f"create table {result} as {subquery(query)}")
    return replace(
        typed_table(stage.connection, result, f"the query of {stage.name}", stage.name), preamble=tables[0].preamble
    )


def filtered(stage: Stage, roles: Roles, sql: str, moment: Moment, where: str) -> str:
    table, converted = roles.table, {}
    if "date" in roles.columns:
        value = local(moment.sql, stage.settings.timezone) if moment.utc else moment.sql
        converted[roles.columns["date"]] = (
            f"{value}::date" if moment.calendar is Calendar.DATE and not moment.timed else value
        )
    if "visitors" in roles.columns:
        for column, role in [
            (roles.columns["visitors"], "visitors"),
            *((one.column, one.role) for one in roles.readings),
        ]:
            converted[column] = number(stage, table, column, role)
    hidden = [(f"c{index}", f'"cell {index}"') for index in range(len(table.header))]
    inner = listed([*(f"{column} as {name}" for column, name in hidden), *_by_name(stage, table, converted, where)])
    outer = listed(f"{name} as {column}" for column, name in hidden)
    return f"(select {outer} from (select {inner} from {sql}) where ({where}\n))"


def _by_name(stage: Stage, table: Table, converted: dict[int, str], sql: str) -> list[str]:
    """Each column under its heading."""
    used = {folded(heading): index for index, heading in enumerate(table.header) if heading}
    return [
        f"{converted.get(index) or _typed(stage, table, index, sql)} as {identifier(table.header[index])}"
        for index in used.values()
    ]


def _typed(stage: Stage, table: Table, column: int, sql: str) -> str:
    """Text becomes a number only where the SQL uses it, and not in a column of variants, such as 1.10."""
    heading, text = table.header[column], f"nullif(tidy(c{column}), '')"
    if table.types[column] != "VARCHAR":
        return f"c{column}"
    sample = {cell.strip() for cell in table.sample[column]} - {""}
    sample = {cell for cell in sample if not re.fullmatch(TOTAL, folded(cell))}
    if not sample or not (folded(heading) in folded(sql) or re.search(r"(?i)select\s+\*", sql)):
        return text
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d", cell) for cell in sample):
        return f"{text}::date"
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", cell) for cell in sample):  # ids may be too long for a double
        changed = complaint(stage, table, column, "is not a whole number, as those above it are. Mend the cell.")
        return f"if(contains({text}, '.'), {changed}, {text}::bigint)"
    if all(NUMBER.fullmatch(cell) for cell in sample) and words(heading) not in USUAL_NAMES["variant"]:
        return number(stage, table, column, "visitors" if words(heading) in USUAL_NAMES["visitors"] else "value")
    return text
