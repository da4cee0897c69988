"""Rows that add up others, known by their label or by their figures. Each test is SQL."""

import re

from liftwatch.model.control import likely_control
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.opening.header import SEARCHED_ROWS
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import SAMPLE_ROWS, Table
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.numbers import number
from liftwatch.warehouse.sql import listed, literal, one

TOTAL = (
    r"((grand|sub) ?)?totals?( \(.*\))?|total g[ée]n[ée]ral|totaal|totale|sum|summe|gesamt(ergebnis)?|\$?overall"
    r"|combined|average|итого|合計|総計|总计|合计"
)
EVERYONE = r"all|\(all\)|all (users|visitors|variants)"
DIFFERENCE = r"(% )?(diff|difference|lift|uplift|improvement)( \(?%\)?)?"
SUBTOTAL = re.compile(r"(?i)^((grand|sub) ?)?totals?\b|\b(totals?|ergebnis):?$")  # "DE Total", on a row with a blank


def says(table: Table, column: int, pattern: str = TOTAL) -> str:
    whole = f"(?i) *({pattern}):? *"
    usual = cells.is_usual(table, column, lambda text: not re.fullmatch(whole, text))
    return f"if(c{column} between '0' and ':' or {usual}, false, regexp_full_match(c{column}, {literal(whole)}))"


def names_a_total(name: str) -> bool:
    return bool(re.fullmatch(f"{TOTAL}|{EVERYONE}", folded(name)))


def total_tests(stage: Stage, roles: Roles, no_data: str) -> list[str]:
    """`no_data` is the test for rows that are left out anyhow."""
    table, columns = roles.table, roles.columns
    keys = [columns[role] for role in ("date", "variant", "user") if role in columns]
    texts = [index for index, kind in enumerate(table.types) if kind == "VARCHAR" and index != columns.get("metric")]
    if roles.per_user:
        return [] if "event" in columns else [says(table, index) for index in texts if index in (0, *keys)]
    tests = []
    for index in texts:
        if index == len(table.header) or index == columns.get("date"):
            tests += [says(table, index, f"{TOTAL}|{EVERYONE}"), f"regexp_matches(c{index}, '{SUBTOTAL.pattern}')"]
        elif index == columns.get("variant"):
            arms = len({folded(cell) for cell in set(table.sample[index])})
            tests += [says(table, index, f"{TOTAL}|{EVERYONE}|{DIFFERENCE}" if arms > 2 else TOTAL)] if arms > 1 else []
        elif _sums_its_neighbours(roles, index, pattern := _whole_of(table.header[index])):
            tests.append(says(table, index, pattern))
    some_blank = " or ".join(f"c{index} is null" for index, heading in enumerate(table.header) if heading)
    subtotals = [
        f"regexp_matches(c{index}, '{SUBTOTAL.pattern}')" for index in texts if index != columns.get("experiment")
    ]
    tests += [f"({some_blank}) and ({' or '.join(subtotals)})"] if subtotals else []
    unnamed = " and ".join(f"{cells.label(table, index)} is null" for index in keys)
    if len(keys) > 1:
        tests.append(unnamed)
    elif keys:
        tests += [f"{unnamed} and {says(table, 0)}"] if 0 in texts else []
        tests += _adds_up(stage, roles, keys[0], unnamed, any_of([no_data, *tests]))
    return tests + _sums_by_any_name(stage, roles, any_of([no_data, *tests]))


def any_of(tests: list[str]) -> str:
    return f"coalesce({' or '.join(f'({test})' for test in tests)}, false)"


def _sums_by_any_name(stage: Stage, roles: Roles, no_data: str) -> list[str]:
    """A label, or a blank, whose figures are always the sum of the other rows for its arm and day."""
    table, labelled = roles.table, roles.keys + roles.unused_labels()
    if "visitors" not in roles.columns or roles.by_outcome:
        return []
    size, part = (
        rf"try_cast(regexp_replace({table.text(column)}, '\.0$|\D', '', 'g') as double)"
        for column in (roles.columns["visitors"], roles.readings[0].column)
    )
    tests = []
    for column in set(labelled) - {roles.columns.get(role) for role in ("date", "experiment", "metric")}:
        if len(set(table.sample[column])) > 2:
            label = f"coalesce({cells.label(table, column)}, '')"
            others = listed(f"c{other}" for other in labelled if other != column) or "0"
            # Small or round figures may add up by chance, and arms are worse to lose.
            is_arm = column == roles.columns.get("variant")
            query = f"""
                with grouped as (
                    select {label} as label, {size} as size, {part} as part, count(*) over beside as rows,
                           2 * size = sum(size) over beside and 2 * part = sum(part) over beside as adds_up
                    from {table.sql} where not ({no_data}) window beside as (partition by {others})
                )
                select label from grouped where rows > 1 group by label
                having bool_and(adds_up) and max(rows) > 2 and bool_or(size % 100 <> 0)
                   and (sum(part) >= 30 or {not is_arm} and count(*) > 1 and sum(size) >= 100)
            """
            sums = [name for (name,) in stage.connection.execute(query).fetchall()]
            control = likely_control(set(table.sample[column])) if is_arm and sums else None
            tests += [f"{label} = {literal(name)}" for name in sums if name != control]
    return tests


def _adds_up(stage: Stage, roles: Roles, key: int, unnamed: str, no_data: str) -> list[str]:
    """With one key column, a row that lacks its label is a total only if it is the sum of the rest."""
    table = roles.table
    if all(map(str.strip, table.sample[key])) and len(table.sample[key]) < SAMPLE_ROWS - SEARCHED_ROWS:
        return []
    size = number(stage, table, roles.columns.get("visitors", roles.readings[0].column), "visitors")
    no_data = any_of([no_data, unnamed])
    total = one(
        stage.connection,
        f"select sum(if({no_data}, null, {size})) from {table.sql} having count_if(not ({no_data})) > 1",
    )
    return [] if total is None else [f"if({unnamed}, {size} = {total}, false)"]


def _whole_of(heading: str) -> str:
    """Such as "All devices" under "Device"."""
    stem = re.sub("[^a-z]", "", words(heading))[:5]
    return f"{TOTAL}|{EVERYONE}" + (f"|all {stem}[a-z ]*" if stem else "")


def _sums_its_neighbours(roles: Roles, column: int, pattern: str) -> bool:
    """Beside other rows for the same arm and day, "All" is their total. On its own it is only a label."""
    sample = roles.table.sample
    totals = {cell for cell in set(sample[column]) if re.fullmatch(f"({pattern}):?", folded(cell))}
    if not totals:
        return False
    keys = [roles.columns[role] for role in ("experiment", "date", "variant", "metric") if role in roles.columns]
    rows = list(zip(sample[column], *(sample[key] for key in keys if key != column), strict=True))
    return bool({row[1:] for row in rows if row[0] in totals} & {row[1:] for row in rows if row[0] not in totals})
