"""Which rows count, and the labels that every row needs."""

import re
from dataclasses import replace
from typing import NamedTuple

from liftwatch.errors import Mistake, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import ONLY_ARM
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading import cells
from liftwatch.warehouse.reading.dates import DateColumn, Moment, local, read_moments
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table, typed_table
from liftwatch.warehouse.sql import identifier, listed, literal

TOTAL = r"((grand|sub) ?)?totals?|sum|summe|gesamt|overall"
LOOSE_TOTAL = r"(?i)^((grand|sub) ?)?totals?\b|\btotals?:?$"
EVERYONE = "all|all users|all visitors"
NO_DATES = Moment("0", Calendar.NONE)


class Rows(NamedTuple):
    """A table's rows that count."""

    roles: Roles
    sql: str
    moment: Moment

    @property
    def table(self) -> Table:
        return self.roles.table


def counted_rows(stage: Stage, tables: list[Roles], *, where: str | None = None, tally: bool = True) -> list[Rows]:
    reasons = [_reasons_to_leave_out(roles) for roles in tables]
    kept = [f"not ({' or '.join(own.values())})" for own in reasons]
    dated = [
        DateColumn(roles.table, roles.columns["date"], own)
        for roles, own in zip(tables, kept, strict=True)
        if "date" in roles.columns
    ]
    if 0 < len(dated) < len(tables):
        undated = next(roles.table.label for roles in tables if "date" not in roles.columns)
        raise Mistake(
            f"{undated}: it has no dates, but {dated[0].table.label} has. Give it a date column, or leave it out."
        )
    moments = read_moments(stage, dated) or [NO_DATES] * len(tables)
    found, left_out = [], dict[str, int]()
    for roles, own, condition, moment in zip(tables, reasons, kept, moments, strict=True):
        table = roles.table
        if tally:
            which = " ".join(f"when {test} then {literal(reason)}" for reason, test in own.items())
            for reason, rows in stage.connection.execute(
                f"select case {which} end, count(*) from {table.sql} group by all"
            ).fetchall():
                left_out[reason] = left_out.get(reason, 0) + rows
        if table.overflow:  # an unquoted "12,400" pushes every later cell one to the right
            extra = len(table.header)
            shifted = cells.complaint(
                stage,
                table,
                extra,
                "makes the row longer than the header. Put quotes around any cell that holds the separator.",
            )
            condition = (
                f"case when not {condition} then false when c{extra} is null or not regexp_matches(c{extra}, "
                f"'^ *\\d') then true else {shifted} end"
            )
        sql = f"(from {table.sql} where {condition})"
        found.append(Rows(roles, _filtered(stage, roles, sql, moment, where) if where else sql, moment))
    stage.notes += [
        f"Left out {rows:,} {reason.format('s' * (rows > 1))}."
        for reason, rows in sorted(left_out.items(), key=str)
        if reason
    ]
    return found


def labels(stage: Stage, rows: Rows, *, one_arm: bool) -> str:
    """The select list for `experiment`, `variant` and the segment columns."""
    table, columns = rows.table, rows.roles.columns
    selected = [
        f"{required_label(stage, table, columns[role]) if role in columns else literal(otherwise)} as {role}"
        for role, otherwise in (("experiment", stage.name), ("variant", ONLY_ARM if one_arm else table.arm))
    ]
    return listed(
        [
            *selected,
            *(
                f"coalesce({cells.label(table, column)}, '(blank)') as s{index}"
                for index, column in enumerate(rows.roles.segments)
            ),
        ]
    )


def required_label(stage: Stage, table: Table, column: int) -> str:
    return (
        f"coalesce({cells.label(table, column)}, "
        f"{cells.complaint(stage, table, column, 'leaves the row without a name. Fill it in, or remove the row.')})"
    )


def reshaped(stage: Stage, tables: list[Table], query: str) -> Table:
    """The result of the user's own SQL, in which the files are the table `data`."""
    parts = (
        f"select {listed([*_by_name(table, {}), f'{literal(table.arm)} as source_file'])} from {table.sql} "
        f"where not {_empty(table)}"
        for table in tables
    )
    result = stage.new_name()
    stage.connection.execute(f"create view data as {' union all by name '.join(parts)}")
    stage.connection.execute(f"create table {result} as {query.strip().rstrip(';')}")
    return replace(
        typed_table(stage.connection, result, f"the query of {stage.name}", stage.name), preamble=tables[0].preamble
    )


def _filtered(stage: Stage, roles: Roles, sql: str, moment: Moment, where: str) -> str:
    """The condition sees dates as dates and numbers as numbers, however they were written."""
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
            converted[column] = cells.number(stage, table, column, role)
    hidden = [(f"c{index}", f'"cell {index}"') for index in range(len(table.header))]
    inner = listed([*(f"{column} as {name}" for column, name in hidden), *_by_name(table, converted)])
    return (
        f"(select {listed(f'{name} as {column}' for column, name in hidden)} from (select {inner} "
        f"from {sql}) where ({where}\n))"
    )


def _by_name(table: Table, converted: dict[int, str]) -> list[str]:
    """Each column under its heading. Text becomes a number only where that changes no label, as it would 007
    or 1.10."""
    selected = {}
    for index, heading in enumerate(table.header):
        value, sample = f"c{index}", {cell.strip() for cell in table.sample[index]} - {""}
        if table.types[index] == "VARCHAR":
            value = f"nullif(tidy(c{index}), '')"
            if sample and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", cell) for cell in sample):
                value = (
                    f"if(contains({value}, '.'), error('A column of whole numbers later has decimals: "
                    f"' || {value}), {value}::bigint)"
                )
            elif (
                sample
                and all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", cell) for cell in sample)
                and len({float(cell) for cell in sample}) == len(sample)
            ):
                value = f"{value}::double" if table.origin != "semicolon" else value
        selected[folded(heading)] = f"{converted.get(index, value)} as {identifier(heading)}"
    return [column for heading, column in selected.items() if heading]


def _empty(table: Table) -> str:
    """No cell has anything, but for a comment or a code fence in the first."""
    if not table.overflow:
        return f"({' and '.join(f'c{index} is null' for index in range(len(table.header)))})"
    rest = "".join(f" when c{index} > '!' or trim(c{index}) <> '' then false" for index in range(1, len(table.header)))
    return (
        f"case{rest} when c0 is null then true else trim(c0) = '' or starts_with(c0, '#') or starts_with(c0, '```') end"
    )


def _reasons_to_leave_out(roles: Roles) -> dict[str, str]:
    table = roles.table
    reasons = {"empty or comment row{}": _empty(table)}
    keys = [roles.columns[role] for role in ("date", "variant", "user") if role in roles.columns]
    if table.overflow and len(named := [index for index, heading in enumerate(table.header) if heading][:2]) > 1:
        reasons["repeat{} of the header"] = (
            f"coalesce({' and '.join(f'c{index} = {literal(table.header[index])}' for index in named)}, false)"
        )
    texts = [
        index
        for index, kind in enumerate(table.types)
        if kind == "VARCHAR" and index not in (roles.columns.get("metric"), roles.columns.get("event"))
    ]
    totals = [
        _says_total(roles, index)
        for index in texts
        if not roles.per_user or ("event" not in roles.columns and index in (0, *keys))
    ]
    if not roles.per_user and keys:
        blank = " and ".join(f"{cells.label(table, index)} is null" for index in keys)
        some_blank = blank.replace(" is null and ", " is null or ")
        loose = [f"regexp_matches(c{index}, '{LOOSE_TOTAL}')" for index in texts if index in keys or index == 0]
        totals += [f"({some_blank}) and ({' or '.join(loose)})"] if loose else []
        totals += [blank] if len(keys) > 1 else []
        totals += (
            [f"regexp_matches({table.text(roles.columns['date'])}, '{LOOSE_TOTAL}')"] if "date" in roles.columns else []
        )
    if totals:
        reasons["total row{}"] = f"coalesce({' or '.join(f'({test})' for test in totals)}, false)"
    if roles.per_user and "variant" in roles.columns:
        reasons["row{} with no variant"] = f"{cells.label(table, roles.columns['variant'])} is null"
    return reasons


def _says_total(roles: Roles, column: int) -> str:
    """A word that fills a whole column is a label, not a total."""
    sample = (
        {folded(cell) for cell in set(roles.table.sample[column])} if column < len(roles.table.header) else {"", "?"}
    )
    if len(sample) < 2 or (column == roles.columns.get("experiment") and "variant" in roles.columns):
        return "false"
    pattern = (
        f"{TOTAL}|{EVERYONE}"
        if column in (*roles.segments, roles.columns.get("variant")) and not roles.per_user and len(sample) > 2
        else TOTAL
    )
    return f"regexp_full_match(c{column}, '(?i) *({pattern}):? *')"


def require_same_shape(tables: list[Roles]) -> None:
    def shape(roles: Roles) -> object:
        return (
            roles.per_user,
            "user" in roles.columns,
            len(roles.segments),
            [(folded(one.name), one.role) for one in roles.readings],
        )

    for roles in tables:
        if shape(roles) != shape(tables[0]):
            first = tables[0]
            raise Mistake(
                f"{roles.table.label} has {roles.describe()}, but {first.table.label} has "
                f"{first.describe()}. Give them the same "
                f"columns, or name those to use with {setting('conversions')} and the like."
            )
