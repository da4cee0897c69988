"""Tables that could be read without an error, and might then mean something else than they seem to."""

import re
from collections import defaultdict
from itertools import filterfalse

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.model.control import likely_control, says_control
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.layout.rows import Rows
from liftwatch.warehouse.reading.names import YES
from liftwatch.warehouse.reading.roles import Roles
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.values import cells
from liftwatch.warehouse.reading.values.spelt_dates import PARSER
from liftwatch.warehouse.sql import listed, one

TEST = "(ab )?test|experiment|exp"
# Unlike a device or a country, these don't divide one test's visitors.
NOT_PARTS = re.compile(
    rf"({TEST}|goal|event|metric|kpi|(feature )?flag|dimension|breakdown)( (name|key|id|type))?"
    "|date range|campaign name"
)
MONEY = re.compile(r"(?!usd|eur|gbp|converted|base)(\w+ )?(revenue|amount|value|price|purchase|spend)")


def require_plain_meaning(stage: Stage, rows: Rows) -> None:
    _require_whole_dates(rows.roles)
    _require_marked_control(stage, rows.roles)
    if rows.roles.per_user:
        _require_one_currency(stage, rows)
        _require_new_visitors(stage, rows.roles)
    else:
        _require_parts(stage, rows)


def require_one_test(stage: Stage, tables: list[Roles]) -> None:
    """Sheets that each have all the arms are one test if they are named as its months or pages."""
    books = defaultdict[str, list[str]](list)
    for roles in tables:
        table, columns = roles.table, roles.columns
        if table.workbook and "variant" in columns and not (roles.segments or {"experiment", "metric"} & set(columns)):
            books[table.workbook] += [table.arm] * (len(set(filter(None, table.sample[columns["variant"]]))) > 1)
    for book, sheets in books.items():
        stems = {tuple(filterfalse(PARSER.info.month, re.findall(r"[^\W\d_]+", words(sheet)))) for sheet in sheets}
        numbered_tests = all(re.fullmatch(rf"({TEST}) \d\d?", words(sheet)) for sheet in sheets)
        if (
            len(sheets) > 1
            and (len(stems) > 1 or numbered_tests)
            and not (stage.source.add_files or stage.source.sheet)
        ):
            raise Mistake(
                f"{book}: the sheets {quoted(sheets)} each have several arms, and may not belong together. Choose with "
                f"{setting('sheet')}, or add them up with {setting('add_files')}. If each is an experiment, set "
                f'{setting("query")} to "select source_file as experiment, * from data".'
            )


def require_one_arm(stage: Stage, roles: Roles) -> None:
    """No column was taken for the variant. One whose cells name a control must not be added up unasked."""
    table = roles.table
    for column in roles.unused_labels():
        names = set(map(folded, set(table.sample[column]))) - {""}
        marks = says_control(table.header[column]) and table.holds_flags(column)
        chosen = folded(table.header[column]) in folded(stage.source.where or "")
        if 1 < len(names) <= 10 and not chosen and (marks or names == {"a", "b"} or any(map(says_control, names))):
            raise Mistake(
                f'{table.label}: "{table.header[column]}" may hold the arms. Name it with {setting("variant")}, '
                'or give "none" to add them up.'
            )


def _require_parts(stage: Stage, rows: Rows) -> None:
    """Rows that only an unused column tells apart are added up, which is right if each has its own visitors."""
    roles, table = rows.roles, rows.table
    size, part = roles.columns.get("visitors", roles.readings[0].column), roles.readings[0].column
    for column in roles.unused_labels():
        splits, repeats_visitors = stage.connection.execute(f"""
            select count(*), bool_and(sizes = 1) and bool_or(parts > 1) and count(distinct size) > 2 from (
                select count(distinct c{size}) as sizes, count(distinct c{part}) as parts, min(c{size}) as size
                from {rows.sql} group by {listed(f"c{key}" for key in roles.keys) or "()"}
                having count(distinct c{column}) > 1
            )
        """).fetchall()[0]
        heading = table.header[column]
        if splits and (repeats_visitors or NOT_PARTS.fullmatch(words(heading))) and not stage.source.add_files:
            raise Mistake(
                f'{table.label}: an arm has a row for each "{heading}", and they may not add up. Name that column as '
                f"the {setting('metric')} or {setting('experiment')}, or keep one value with {setting('where')}. "
                f"If each row has its own visitors, name it as a {setting('segment')} or set {setting('add_files')}."
            )
        stage.notes += [f'Added up the rows for each "{heading}".'] if splits else []


def _require_new_visitors(stage: Stage, roles: Roles) -> None:
    """With no user column, each row is a visitor. Not if the same email address comes back."""
    table = roles.table
    if "user" not in roles.columns and stage.source.columns.user is None:
        for column in table.find("email") + table.find("email address"):
            filled = list(filter(None, table.sample[column]))
            if 10 < len(set(filled)) < 0.99 * len(filled):
                raise Mistake(
                    f'{table.label}: "{table.header[column]}" repeats. Name it as the {setting("user")}, '
                    'or give "none" to count each row as a visitor.'
                )


def _require_one_currency(stage: Stage, rows: Rows) -> None:
    table, roles = rows.table, rows.roles
    amounts = [table.header[reading.column] for reading in roles.readings if reading.role == "value"]
    if "event" in roles.columns:
        amounts = [*stage.source.columns.value, *filter(None, (own.value for own in stage.settings.metrics.values()))]
    # "revenue_usd" has been converted, and "minutes" is no money.
    if any(MONEY.fullmatch(words(name)) for name in amounts):
        for column in set(table.find("currency") + table.find("currency code")) - roles.taken:
            codes = f"select distinct upper({cells.label(table, column)}) as code from {rows.sql}"
            codes = f"from ({codes}) where regexp_full_match(code, '[A-Z]{{3}}') and code <> 'NAN'"
            if found := one(stage.connection, f"select list(code order by code) from ({codes}) having count(*) > 1"):
                raise Mistake(
                    f'{table.label}: "{table.header[column]}" mixes {quoted(found)}. Convert the amounts to one '
                    'currency, and name their column as "revenue_usd" is named.'
                )


def _require_marked_control(stage: Stage, roles: Roles) -> None:
    """A column such as "is_control" knows better than the arms' names."""
    table = roles.table
    if "variant" not in roles.columns or any(plan.control is not None for plan in stage.settings.plans):
        return
    arms = table.sample[roles.columns["variant"]]
    tests = table.sample[roles.columns["experiment"]] if "experiment" in roles.columns else [""] * len(arms)
    for column, (heading, flags) in enumerate(zip(table.header, table.sample, strict=True)):
        if says_control(heading) and table.holds_flags(column):
            marks = defaultdict[str, set[tuple[str, bool]]](set)
            for test, arm, flag in set(zip(tests, arms, flags, strict=True)):
                marks[test] |= {(arm.strip(), folded(flag) in ("1", *YES))} if flag else set()
            for own in marks.values():
                marked, names = [arm for arm, yes in own if yes], dict(own)
                if len(marked) == 1 and len(names) == len(own) and likely_control(names) not in (marked[0], None):
                    raise Mistake(
                        f'{table.label}: "{heading}" marks "{marked[0]}" as the control, but by its name '
                        f'"{likely_control(names)}" would be. Say which with {setting("control")}.'
                    )


def _require_whole_dates(roles: Roles) -> None:
    table, column = roles.table, roles.columns.get("date")
    numbered = column is not None and words(table.header[column]) == "day" and not table.holds_labels(column)
    if numbered and any(len(set(table.sample[month]) - {""}) > 1 for month in table.find("month")):
        raise Mistake(
            f"{table.label}: the day and the month are in separate columns. Join them with {setting('query')}, "
            """as "select concat_ws('-', year, month, day) as date, * from data"."""
        )
