"""User ids, in a form that joins however each table writes them."""

import re

from liftwatch.errors import Mistake, setting
from liftwatch.warehouse.reading.names import NOT_SET
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.values.complaints import bad_cell, complaint

NOBODY = ("", "null", "NULL", "NA", "N/A", "nan", "None", "undefined", "unknown", *NOT_SET)


def user_id(stage: Stage, roles: Roles, typed: bool) -> str:
    """Hashes join faster than text. An event with no user matches nobody."""
    if "user" not in roles.columns:
        return "null::bigint"
    table, column = roles.table, roles.columns["user"]
    cell = table.text(column)
    if rounded := next(filter(re.compile(r"\d[.,]\d{1,5}E\+\d\d").fullmatch, table.sample[column]), None):
        raise bad_cell(table, column, rounded, "is an id that a spreadsheet has rounded. Export the file again.")
    # A spreadsheet or a frame may write 0017 as 17 or 17.0. Letter case matters, but not in an email address or a UUID.
    bare = rf"regexp_replace(tidy({cell}), '^0*(\d+)(\.0)?$', '\1')"
    clean = f"""case
        when contains({cell}, '@') or strlen({cell}) = 36 then lower(trim({cell}))
        when {cell} >= '1' and not contains({cell}, ' ') and not ends_with({cell}, '.0')
            and ({cell} < ':' or {cell} not in {NOBODY}) then {cell}
        when tidy({cell}) not in {NOBODY} then {bare} end"""
    if "event" in roles.columns:
        return f"c{column}" if typed else f"hash({clean})"
    fault = "leaves the row without a user. Fill it in, or leave such rows out with `where`."
    missing = complaint(stage, table, column, fault)
    return f"coalesce(c{column}, {missing})" if typed else f"hash(coalesce({clean}, {missing}))"


def require_alike(assignments: Roles, events: Roles) -> None:
    """No event has matched a user. That may be so, unless the two tables have different kinds of id."""
    ours, theirs = (
        {_kind(cell) for cell in own.table.sample[own.columns["user"]][:2000] if cell} for own in (assignments, events)
    )
    if ours and theirs and not ours & theirs:
        raise Mistake(
            f"{events.table.label}: no event belongs to a user of {assignments.table.label}, whose ids are of another "
            f"kind. Name a column that both have with {setting('user')}."
        )


def _kind(user: str) -> tuple[bool, frozenset[str]]:
    """Whether it has letters, and its punctuation."""
    return any(map(str.isalpha, user)), frozenset(re.findall(r"[-@_:|]", user))
