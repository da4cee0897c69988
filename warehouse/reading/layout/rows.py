"""Which rows count, and the labels that every row needs."""

from collections import Counter, defaultdict
from typing import NamedTuple

from liftwatch.errors import Mistake, counted, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import ONLY_ARM
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.layout.clutter import reasons_to_leave_out
from liftwatch.warehouse.reading.layout.user_sql import filtered
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.complaints import complaint
from liftwatch.warehouse.reading.values.dates import Moment, read_moments
from liftwatch.warehouse.reading.values.spelt_dates import DateColumn
from liftwatch.warehouse.sql import listed, literal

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
    reasons = [reasons_to_leave_out(stage, roles) for roles in tables]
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
    found = []
    for roles, condition, moment in zip(tables, kept, moments, strict=True):
        sql = f"(from {roles.table.sql} where {_unshifted(stage, roles.table, condition)})"
        found.append(Rows(roles, filtered(stage, roles, sql, moment, where) if where else sql, moment))
    if tally:
        _note_left_out(stage, tables, reasons)
    return found


def _unshifted(stage: Stage, table: Table, kept: str) -> str:
    """`kept`, but a kept row with too many cells is an error: an unquoted "12,400" pushes the later ones along."""
    if not table.grid:
        return kept
    extra = len(table.header)
    fault = "makes the row longer than the header. Put quotes around any cell that holds the separator."
    return rf"""case
        when ({kept}) is not true then false
        when c{extra} is null then true
        when regexp_matches(c{extra}, '^ *\d') then {complaint(stage, table, extra, fault)}
        else true end"""


def _note_left_out(stage: Stage, tables: list[Roles], reasons: list[dict[str, str]]) -> None:
    by_table = defaultdict[str, Counter[str]](Counter)  # the arms of a wide table share its rows
    for roles, own in zip(tables, reasons, strict=True):
        which = " ".join(f"when {test} then {literal(reason)}" for reason, test in own.items())
        query = (
            f"select case {which} end as reason, count(*) from {roles.table.sql} where reason is not null group by 1"
        )
        by_table[roles.table.label] |= Counter(dict(stage.connection.execute(query).fetchall()))
    left_out = sum(by_table.values(), Counter())
    stage.notes += [f"Left out {counted(rows, reason)}." for reason, rows in sorted(left_out.items())]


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
        f"{complaint(stage, table, column, 'leaves the row without a name. Fill it in, or remove the row.')})"
    )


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
                f"{roles.table.label} has {roles.describe()}, but {first.table.label} has {first.describe()}. "
                f"Give them the same columns, or name those to use with {setting('conversions')} and the like."
            )
