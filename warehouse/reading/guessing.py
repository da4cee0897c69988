"""Finding each role among a table's columns: by the settings, then by usual names, then by the cells."""

import re

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.settings import Columns, Settings
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.roles import MEASURES, Reading, Roles, named_columns, wanted_metrics
from liftwatch.warehouse.reading.table import Table

DATE_LIKE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,4}([./-])\d\d?\1\d{2,4}")
ROW_COUNTS = ("count", "freq", "frequency", "cnt", "size")


def find_roles(table: Table, columns: Columns, settings: Settings, *, has_events: bool = False) -> Roles:
    """With events, a metric that is not a column here is left for the events table."""
    roles = Roles(table)
    for role in ("variant", "visitors", "date", "experiment", "metric", "user", "variance"):
        name = getattr(columns, role)
        if name is not None and (folded(name) != "none" or table.find(name)):
            roles.columns[role] = roles.claim(name, role)
    roles.segments = [roles.claim(name, "segment") for name in columns.segment]
    wanted = [
        (name, role, column)
        for name, role, column in wanted_metrics(columns, settings, table)
        if not has_events or table.find(column)
    ]
    readings = [Reading(name, role, roles.claim(column, role)) for name, role, column in wanted]
    roles.taken |= {index for name in named_columns(columns, settings) for index in table.find(name)}

    for role in ("variant", "experiment", "metric", "user", "date"):
        roles.settle(role, getattr(columns, role))
    if not any(reading.role == "count" for reading in readings):
        # Beside a user id, "sessions" or "views" is something about that user.
        roles.settle("visitors", columns.visitors, own_name_only="user" in roles.columns or bool(columns.value))
    if not columns.segment and (segment := roles.guess("segment")) is not None:
        roles.segments = [segment]
    if not has_events and not any(getattr(columns, role) for role in MEASURES):
        readings = _guessed(roles, strict=not readings) + readings
    if any(reading.role == "mean" for reading in readings):
        roles.settle("variance", columns.variance)
    roles.readings = [_completed(roles, reading, columns, settings) for reading in readings]
    if "user" not in roles.columns and not has_events:
        _find_outcomes(roles)
    if "variant" not in roles.columns and columns.variant is None and not roles.per_user:
        _variant_in_the_index(roles)
    if "date" not in roles.columns and columns.date is None and not roles.per_user:
        _date_by_its_cells(roles)
    if not has_events:
        _require_a_metric(roles, columns)
    return roles


def _guessed(roles: Roles, *, strict: bool) -> list[Reading]:
    """Beside metrics that the settings define, only a column named as its role is added."""
    counted = "visitors" in roles.columns
    found = []
    for role in ("conversions", "mean") if counted else ("conversions", "value", "count"):
        if role == "count" and (roles.table.find("sum") or roles.table.find("mean")):
            continue  # it is how many were summed
        if (column := roles.guess(role, own_name_only=not strict)) is not None:
            heading = roles.table.header[column]
            found.append(Reading(role if words(heading) == role else heading, role, column))
    return found if counted or len(found) < 2 else [reading for reading in found if reading.role != "count"]


def _completed(roles: Roles, reading: Reading, columns: Columns, settings: Settings) -> Reading:
    own = settings.metric(reading.name)
    covariate = own.covariate or (columns.covariate if reading.role == "value" and not own.per else None)
    if covariate and (reading.role != "value" or own.per):
        raise Mistake(
            f'"{reading.name}": {setting("covariate")} works on a {setting("value")} for each user, with no `per`.'
        )
    return reading._replace(
        per=roles.claim(own.per, "per") if own.per else None,
        covariate=roles.claim(covariate, "covariate") if covariate else None,
    )


def _find_outcomes(roles: Roles) -> None:
    """`group by variant, converted` gives rows that only a yes or no tells apart, with how many had each."""
    table, flags = roles.table, [reading.column for reading in roles.readings]
    sizes = [roles.columns["visitors"]] if "visitors" in roles.columns else []
    sizes += [column for name in ROW_COUNTS for column in table.find(name)]
    if not sizes or {reading.role for reading in roles.readings} != {"conversions"}:
        return
    # Under a plural, as "conversions", 0 and 1 are counts.
    if not all(table.holds_flags(flag, digits=not words(table.header[flag]).endswith("s")) for flag in flags):
        return
    rows = [row for row in zip(*table.sample, strict=True) if row[flags[0]]]

    def kinds(columns: list[int]) -> int:
        return len({tuple(row[column] for column in columns) for row in rows})

    # Row numbers and shares say nothing about who is counted.
    whole = [column for column, cells in enumerate(table.sample) if "".join(cells).isdecimal()]
    keys = roles.keys + roles.unused_labels()
    keys += [column for column in whole if column not in (*flags, sizes[0]) and kinds([column]) < len(rows)]
    most_keys = 0.8 * len(rows) if roles.per_user else len(rows) - 1  # users may share a time by chance
    if kinds(keys) <= most_keys and kinds(keys + flags) == len(rows):
        roles.columns["visitors"], roles.by_outcome = sizes[0], True


def _variant_in_the_index(roles: Roles) -> None:
    """As pandas writes a table that was grouped by arm."""
    table = roles.table
    names = {cell for cell in table.sample[0] if re.fullmatch(r"\D+\d?", cell)}
    if table.header[0] in ("", "index") and 0 not in roles.taken and len(names) == len(table.sample[0]) > 1:
        roles.columns["variant"] = 0
        roles.taken.add(0)


def _date_by_its_cells(roles: Roles) -> None:
    """Daily counts taken for one total would get a verdict that is not safe to read daily."""
    table = roles.table
    keys = list(
        zip(
            *(
                table.sample[roles.columns[role]]
                for role in ("experiment", "variant", "metric")
                if role in roles.columns
            ),
            strict=True,
        )
    )
    if len(set(keys)) == len(keys) > 0:
        return
    free = [index for index in range(len(table.header)) if index not in roles.taken]
    dated = [
        index
        for index in free
        if sum(bool(DATE_LIKE.fullmatch(cell.strip())) for cell in table.sample[index][:10])
        > min(len(table.sample[index]), 10) / 2
    ]
    dated = dated or [index for index in free if re.search(r"\b(date|day)$|^date hour", words(table.header[index]))]
    if len(dated) > 1:
        raise Mistake(
            f"{table.label}: {quoted(table.header[index] for index in dated)} could each be the date. "
            f'Choose with {setting("date")}, or give "none".'
        )
    if dated:
        roles.columns["date"] = dated[0]


def _require_a_metric(roles: Roles, columns: Columns) -> None:
    label, kinds = roles.table.label, {reading.role for reading in roles.readings}
    if not kinds and roles.per_user and Roles(roles.table).guess("event", own_name_only=True) is not None:
        raise Mistake(
            f"{label}: its rows are events. Give the same file as {setting('events')} too, and name the event that "
            f"counts with {setting('conversions')}. Or name a yes/no column with that."
        )
    if not kinds:
        raise Mistake(
            f"{label}: no column is clearly the conversions. Name one with {setting('conversions')}, "
            f"or an amount with --value. The columns are {quoted(filter(None, roles.table.header), 25)}."
        )
    if "metric" in roles.columns and roles.per_user:
        raise Mistake(
            f"{label}: rows for each user need a column for each metric, not a column of metric names. Reshape them "
            f'with {setting("query")}, or keep one metric with --where and set {setting("metric")} to "none".'
        )
    if "mean" in kinds and not {"visitors", "variance"} <= roles.columns.keys():
        raise Mistake(f"{label}: a mean needs {setting('visitors')} and {setting('variance')} beside it.")
    if "value" in kinds and not roles.per_user:
        raise Mistake(
            f"{label}: a sum of values doesn't say how much users differ. Give a row for each user, "
            f"or {setting('mean')} and --variance."
        )
    if kinds > {"count"} and "visitors" not in roles.columns:
        raise Mistake(f"{label}: beside a count, other metrics need {setting('visitors')}.")
    if columns.covariate and not any(reading.covariate is not None for reading in roles.readings):
        raise Mistake(
            f"{label}: {setting('covariate')} works on a {setting('value')} for each user. "
            "A yes/no column can be named as one."
        )
