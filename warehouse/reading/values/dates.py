"""Dates and times. How they are written is decided for a whole column, and across files where one leaves it open."""

import re
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from liftwatch.errors import Mistake, setting
from liftwatch.model.calendar import Calendar
from liftwatch.settings.values import words
from liftwatch.warehouse.reading.staging import MOST_PERIODS, Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values.complaints import complaint
from liftwatch.warehouse.reading.values.spelt_dates import ISO, DateColumn, parse_all
from liftwatch.warehouse.sql import insert_rows, literal

ZONE = r" ?(?:Z|UTC|GMT|(?:UTC|GMT)?([+-]\d\d:?\d*)(?: [A-Z]+| \(.*\))?)$"
OFFSET = rf"(\d:\d\d[\d:.]*( [AaPp][Mm])?|T\d{{4,6}}){ZONE}"
CLOCK = r"(?:,? (?:at )?(\d\d?:\d\d.*)|T(\d\d:?\d\d.*))$"
CLOCK_FORMS = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S.%f", "%H%M%S", "%H%M"]
NOT_A_DATE = (
    f"is not a date written like the others. Mend it, or say how dates are written with {setting('date_format')}."
)


class Moment(NamedTuple):
    """A column of times, as SQL."""

    sql: str  # a TIMESTAMP, or a BIGINT for years and day numbers
    calendar: Calendar = Calendar.DATE
    utc: bool = False  # else on the project's own clock
    timed: bool = False  # it has a time of day


def local(timestamp: str, zone: str) -> str:
    return timestamp if zone == "UTC" else f"timezone({literal(zone)}, timezone('UTC', {timestamp}))"


def period_sql(value: str, moment: Moment, zone: str) -> str:
    if moment.calendar is not Calendar.DATE:
        return value
    return f"({local(value, zone) if moment.utc else value}::date - date '1970-01-01')"


def read_moments(stage: Stage, columns: list[DateColumn]) -> list[Moment]:
    found = [_self_evident(stage, column) for column in columns]
    spelt = {index: _distinct_dates(stage, column) for index, column in enumerate(columns) if found[index] is None}
    dates = parse_all(stage, [(columns[index], texts) for index, texts in spelt.items()])
    lookup = stage.new_name()
    if spelt:
        stage.connection.execute(f"create table {lookup} (spelt varchar, day timestamp)")
        insert_rows(stage.connection, lookup, list(dates.items()))
    moments = [moment or _looked_up(stage, column, lookup) for moment, column in zip(found, columns, strict=True)]
    if len({moment.calendar for moment in moments}) > 1:
        raise Mistake(f"{stage.name}: some files have dates and others plain numbers. Write them all one way.")
    if len({moment.utc for moment in moments}) > 1:
        return [
            moment._replace(sql=local(moment.sql, stage.settings.timezone), utc=False) if moment.utc else moment
            for moment in moments
        ]
    return moments


def _sample(table: Table, column: int) -> list[str]:
    """Total rows and comments are still among the cells here."""
    return [
        text for cell in list(dict.fromkeys(table.sample[column]))[:2000] if re.match(r"[^#]*\d", text := cell.strip())
    ]


def _self_evident(stage: Stage, date_column: DateColumn) -> Moment | None:
    table, column, _ = date_column
    kind, cell, sample = table.types[column], table.text(column), _sample(table, column)

    def checked(value: str, **form: bool) -> Moment:
        return Moment(f"coalesce({value}, {complaint(stage, table, column, NOT_A_DATE)})", Calendar.DATE, **form)

    if day := _midnights(table, column, sample):
        return checked(day)
    if kind.endswith("ZONE") and len(sample) > 2 and len({text[11:16] for text in sample}) == 1:
        stage.notes.append(f"All times are {sample[0][11:16]}; if that is your midnight, set {setting('timezone')}.")
    if kind == "DATE" or kind.startswith("TIMESTAMP"):
        utc = kind.endswith("ZONE")
        timed = any(re.search(r" (?!00:00:00)", text) for text in sample)
        return checked(f"make_timestamp(epoch_us(c{column}))" if utc else f"c{column}::timestamp", utc=utc, timed=timed)
    timed, iso = any(re.search(r"\d:\d\d", text) for text in sample), sum(bool(ISO.fullmatch(text)) for text in sample)
    form = stage.source.date_format
    if form and "%z" in form:
        return checked(f"make_timestamp(epoch_us(try_strptime(tidy({cell}), {literal(form)})))", utc=True, timed=True)
    if form and not (iso == len(sample) and (table.origin == "typed" or not form.startswith("%Y-"))):
        return None
    if iso >= 0.9 * len(sample):
        return checked(_iso(cell, sample), utc=any(re.search(OFFSET, text) for text in sample), timed=timed)
    if not all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in sample):
        return None
    numbers, value = [float(text) for text in sample], f"try_cast(trim({cell}) as double)"
    low, high = min(numbers), max(numbers)
    start = re.search(r"(?i)start date:? *(\d{8})|# *(\d{8}) ?- ?\d{8}", " ".join(chain(*table.preamble)))
    if start and words(table.header[column]) == "nth day":  # Google Analytics 4
        return checked(f"strptime('{start[1] or start[2]}', '%Y%m%d') + to_days({value}::integer)")
    if 20_000 < low <= high < 80_000:  # a spreadsheet's days since 1900
        return checked(
            f"timestamp '1899-12-30' + to_seconds(round({value} * 86400))", timed=any(number % 1 for number in numbers)
        )
    if all(re.fullmatch(r"20\d\d[01]\d[0-3]\d[0-2]\d", text) for text in sample):  # and its "Date + hour"
        return checked(f"try_strptime(trim({cell}), '%Y%m%d%H')", timed=True)
    for micros in (1e6, 1e3, 1):  # seconds, milliseconds or microseconds since 1970
        if 5e14 < low * micros <= high * micros < 5e15:
            timed = any(number * micros % 86_400e6 for number in numbers)  # pandas writes a plain date as its midnight
            return checked(f"make_timestamp(({value} * {micros})::bigint)", utc=timed, timed=timed)
    if high > 9999 or any(number % 1 for number in numbers):
        return None
    whole = (
        f"if({value} % 1 = 0 and abs({value}) < 1e7, {value}::bigint, {complaint(stage, table, column, NOT_A_DATE)})"
    )
    return Moment(whole, Calendar.YEAR if low >= 1000 and "day" not in words(table.header[column]) else Calendar.NUMBER)


def _midnights(table: Table, column: int, sample: list[str]) -> str | None:
    """Times with a zone that all fall on midnight stand for days, which no `timezone` should move."""
    if not sample or not all(ISO.fullmatch(text) and re.search(OFFSET, text) for text in sample):
        return None
    if all(re.match(r".{11}00:00[0:.]*(?![\d:.])", text) for text in sample):
        return f"try_cast(left(trim({table.text(column)}), 10) as timestamp)"
    seconds = (datetime.fromisoformat(text).timestamp() for text in sample)
    if table.types[column].endswith("ZONE") and all(second % 86_400 == 0 for second in seconds):
        return f"make_timestamp(epoch_us(c{column}))"
    return None


def precision(table: Table, column: int) -> str | None:
    """The unit that a column's times were cut to, as a spreadsheet cuts them to minutes."""
    times = [found for text in _sample(table, column) if (found := re.search(r"\d?\d:\d\d([:.\d]*)", text))]
    if times and not any(found[0].strip("0:.") for found in times):
        return "day"
    clocks = [found[1] for found in times]
    for unit, rest in (("minute", r"[:.0]*"), ("second", r":\d\d[.0]*")):
        if clocks and all(re.fullmatch(rest, clock) for clock in clocks) and (len(clocks) >= 10 or not any(clocks)):
            return unit
    return None


def _iso(cell: str, sample: list[str]) -> str:
    """A plain cast drops an offset, and takes 03/01/26 for the year 3, so it serves only cells like the first."""
    padded = rf"regexp_replace(tidy({cell}), '([T ]\d\d:\d\d)( ?[Z+-]|$)', '\1:00\2')"
    instant, shaped = (
        rf"try_cast(regexp_replace({padded}, ' ([+-])', '\1') as timestamptz)",
        rf"regexp_matches({cell}, '^\W*\d{{4}}-\d\d?-\d')",
    )
    utc = any(re.search(OFFSET, text) for text in sample)
    slow = f"make_timestamp(epoch_us({instant}))" if utc else f"{instant}::timestamp"
    first = sample[0] if sample else "2000-01-01"
    if utc and first.endswith("Z") and len(first) > 19:
        fast = f"ends_with({cell}, 'Z') and strlen({cell}) > 19"
    elif not utc and len(first) in (10, 19):
        fast = f"strlen({cell}) = {len(first)}" + (f" and not contains({cell}, '+')" if len(first) == 19 else "")
    else:
        fast = "false"
    plain = f"try_cast({cell} as timestamp)"
    return (
        f"coalesce(if({fast} and contains({cell}, '-') and {plain} > timestamp '1000-01-01', {plain}, null), "
        f"if({shaped}, {slow}, null))"
    )


def _date_part(table: Table, column: int) -> str:
    return f"regexp_replace(tidy({table.text(column)}), '{CLOCK}', '')"


def _distinct_dates(stage: Stage, date_column: DateColumn) -> list[str]:
    table, column, kept = date_column
    query = (
        f"select distinct {_date_part(table, column)} as spelt from {table.sql} where {kept} "
        f"and spelt <> '' limit {5 * MOST_PERIODS}"
    )
    texts = sorted(text for (text,) in stage.connection.execute(query).fetchall())
    if len(texts) == 5 * MOST_PERIODS:
        raise Mistake(
            f'{table.label}: "{table.header[column]}" has more than the limit of {MOST_PERIODS:,} dates. '
            f"Check which column is {setting('date')}."
        )
    return texts


def _looked_up(stage: Stage, date_column: DateColumn, lookup: str) -> Moment:
    table, column, _ = date_column
    sample, cell = _sample(table, column), table.text(column)
    value = f"(select day from {lookup} where spelt = {_date_part(table, column)})"
    timed, utc = (any(re.search(pattern, text) for text in sample) for pattern in (CLOCK, OFFSET))
    if timed:
        parts = " || ".join(f"regexp_extract(tidy({cell}), '{CLOCK}', {group})" for group in (1, 2))
        clock, forms = f"coalesce(nullif({parts}, ''), '0:00')", CLOCK_FORMS
        if own := re.search("%[HI].*", stage.source.date_format or ""):
            forms = forms if utc or "'" in own[0] or "%Z" in own[0] else [own[0], *forms]
        if utc:
            clock = rf"regexp_replace(regexp_replace({clock}, '{ZONE}', ' \1'), ' $', ' +00')"
            forms = [f"{form} %z" for form in forms]
        since_midnight = f"epoch_us(try_strptime({clock}, {forms})) - epoch_us(timestamp '1900-01-01')"
        value = f"make_timestamp(epoch_us({value}) + {since_midnight})"
    return Moment(f"coalesce({value}, {complaint(stage, table, column, NOT_A_DATE)})", Calendar.DATE, utc, timed)
