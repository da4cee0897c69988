"""Numbers, and yes or no."""

import re
import unicodedata

from liftwatch.errors import Mistake, setting
from liftwatch.warehouse.reading.names import NO, YES
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values.complaints import bad_cell, complaint

NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*")


def number_pattern(decimal: str) -> str:
    group = re.escape("," if decimal == "." else ".")
    grouped, mark = rf"[1-9]\d{{0,2}}(({group}\d\d\d?)*{group}\d\d\d|( \d\d\d)+)", re.escape(decimal)
    # Grouped digits never have an exponent, so 2.402e3 has a decimal point.
    return rf"[+-]?({grouped}({mark}\d*)?|(\d+({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?)"


def number(stage: Stage, table: Table, column: int, role: str) -> str:
    """A double, or null for a blank."""
    whole = role in ("visitors", "conversions", "count", "per")
    mend = (
        "If the column is an amount such as revenue, name it with --value."
        if role == "conversions"
        else "Mend the cell."
    )
    if NUMERIC.fullmatch(table.types[column]):
        value = f"nullif(c{column}::double, 'nan')"
    else:
        cell, decimal = table.text(column), _decimal_mark(stage, table, column, role, whole)
        digits = (
            f"replace(replace(replace(bare_number({cell}), ' ', ''), '{',' if decimal == '.' else '.'}', ''), ',', '.')"
        )
        plain = f"isfinite(try_cast({cell} as double))" + ("" if decimal == "." else f" and not contains({cell}, '.')")
        fault = f'is not a number with "{decimal}" as its decimal mark. Mend the cell, or set {setting("decimal")}.'
        if whole and all(cell.strip().endswith("%") for cell in table.sample[column][:3]):
            fault = f"is a rate, not a count. Name the column of counts with {setting(role)}."
        not_a_number = complaint(stage, table, column, fault)
        flags = "" if whole else f"when lower(tidy({cell})) in {YES + NO} then (lower(tidy({cell})) in {YES})::double"
        value = f"""case
            when {cell} is null then null
            when {plain} then {cell}::double
            when is_blank(bare_number({cell})) then null
            when regexp_full_match(bare_number({cell}), '{number_pattern(decimal)}') then {digits}::double
            {flags} else {not_a_number} end"""
    if whole:
        wrong = complaint(stage, table, column, f"is not a whole number from 0 to 10^12. {mend}")
        return f"if(({value}) not between 0 and 1e12 or ({value}) % 1 <> 0, {wrong}, {value})"
    low, bound = (0, "negative or too large") if role == "variance" else (-1e30, "too large")
    return (
        f"if(({value}) not between {low} and 1e30, {complaint(stage, table, column, f'is {bound}. {mend}')}, {value})"
    )


def yes_no(stage: Stage, table: Table, column: int) -> str:
    """1, 0, or null for a blank."""
    if table.types[column] == "BOOLEAN":
        return f"c{column}::double"
    cell = table.text(column)
    wrong = complaint(
        stage,
        table,
        column,
        "is not yes/no, true/false or 1/0. If each row counts many visitors, "
        f"name their column with {setting('visitors')}; "
        "if it is an amount for each user, name this one with --value.",
    )
    plain = f"try_cast(replace(bare_number({cell}), ',0', '.0') as double)"
    return f"""case
        when {cell} in ('0', 'FALSE', 'False', 'false') then 0
        when {cell} in ('1', 'TRUE', 'True', 'true') then 1
        when is_blank({cell}) then null
        when lower(tidy({cell})) in {YES} then 1
        when lower(tidy({cell})) in {NO} then 0
        when {plain} in (0, 1) and not contains({cell}, ',000') then {plain}
        else {wrong} end::double"""


def _decimal_mark(stage: Stage, table: Table, column: int, role: str, whole: bool) -> str:
    written = {cell for cell in set(table.sample[column]) if not cell.isdecimal()}
    if len(currencies := {sign for sign in set("".join(written)) if unicodedata.category(sign) == "Sc"}) > 1:
        raise Mistake(
            f'{table.label}: column "{table.header[column]}" mixes {" and ".join(sorted(currencies))}. '
            "Convert it to one currency."
        )
    if stage.source.decimal:
        return stage.source.decimal
    marked = sorted(
        re.sub(r"^[^\d.,]+|\D+$", "", re.sub(r"[\s'’]", " ", cell)) for cell in written if "." in cell or "," in cell
    )[:2000]
    fits = {mark: sum(bool(re.fullmatch(number_pattern(mark), cell)) for cell in marked) for mark in ".,"}
    if fits["."] != fits[","]:
        return max(fits, key=fits.__getitem__)
    if not fits["."]:
        return "," if table.origin == "semicolon" else "."
    # Every mark has three digits after it: 12.400 is twelve and a bit, or twelve thousand.
    mark = "," if "," in marked[0] else "."
    grouped = {",": ".", ".": ","}[mark]
    if table.origin == "typed":  # but a count of "2.402" was typed as text, unless a database gave it
        if mark == "," or not whole or stage.source.url:
            return "."
    elif (table.origin, mark) == ("comma", ","):
        return "."
    elif whole:
        bare = any(cell.isdecimal() for cell in table.sample[column])
        round_ = all(cell.endswith("000") for cell in marked)
        if (table.origin, mark) in (("semicolon", "."), ("other", ",")) or bare or (role == "visitors" and not round_):
            return grouped
    elif (table.origin, mark) in (("semicolon", ","), ("comma", "."), ("other", ".")):
        return mark
    example = next(cell for cell in table.sample[column] if mark in cell)
    raise bad_cell(
        table,
        column,
        example,
        f'may have a decimal mark or a thousands separator. Set {setting("decimal")} to "." or ",".',
    )
