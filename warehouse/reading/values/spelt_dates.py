"""Dates that SQL can't read by itself, such as 3.1.2026 and "Jan 3". Each distinct one is parsed once."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil import parser

from liftwatch.errors import setting
from liftwatch.warehouse.reading.staging import Stage
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.reading.values.complaints import bad_cell

ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|UTC|GMT|[+-][\d:]+)?)?")
OTHER_MONTHS = """januar janvier janv enero ene, februar février févr febrero, märz mär mrz mars marzo,
    avril avr abril abr, mai mayo, juni juin junio, juli juillet juil julio, août agosto ago, septembre septiembre,
    oktober okt octobre octubre, novembre noviembre, dezember dez décembre déc diciembre dic"""
THREE_NUMBERS = re.compile(r"(?:[^\W\d]+,? )?(\d\d?)([./-]) ?(\d\d?)\2 ?(\d\d|\d{4})\.?")


class Languages(parser.parserinfo):
    """English, German, French and Spanish months, and the marks of Japanese and Chinese dates."""

    MONTHS = [  # noqa: RUF012
        (*english, *others.split())  # type: ignore[misc]
        for english, others in zip(parser.parserinfo.MONTHS, OTHER_MONTHS.split(","), strict=True)
    ]
    JUMP = [*parser.parserinfo.JUMP, "de", *"年月日火水木金土()"]  # noqa: RUF012


PARSER = parser.parser(Languages())


class DateColumn(NamedTuple):
    table: Table
    column: int
    kept: str  # the condition for rows that count


def parse_all(stage: Stage, columns: list[tuple[DateColumn, list[str]]]) -> dict[str, date]:
    """Leaves out what can't be read, and the query then says where it is."""
    texts = {text: column for column, own in columns for text in own}
    year, form = stage.source.year, stage.source.date_format
    numeric = [] if form else [text for text in texts if THREE_NUMBERS.fullmatch(text)]
    for column, own in columns:
        # A spreadsheet that turns some cells of a column into dates has usually swapped their day and month.
        if (typed := [text for text in own if ISO.fullmatch(text)]) and any(
            THREE_NUMBERS.fullmatch(text) for text in own
        ):
            odd = typed[0] if 2 * len(typed) <= len(own) else next(text for text in own if text not in typed)
            raise bad_cell(
                column.table, column.column, odd, "is not written like the other dates. Write them all one way."
            )
    dates = _in_one_order(numeric, texts) if numeric else {}
    yearless: dict[str, date] = {}
    for text in texts.keys() - set(numeric):
        first, second = (_parsed(text, form, default) for default in (datetime(2000, 1, 1), datetime(2004, 3, 1)))
        if first and second and first.month == second.month:
            (dates if first == second else yearless)[text] = first
    if yearless and year is None:
        text = min(yearless)
        raise bad_cell(
            texts[text].table, texts[text].column, text, f"has no year. Give the first date's with {setting('year')}."
        )
    return dates | _with_years(yearless, year or 0)


def _parsed(text: str, form: str | None, default: datetime, **order: bool) -> date | None:
    try:
        if form:
            day_form = re.split(r",?[ T]?%[HI]", form)[0]
            dated = (text, day_form) if re.search("%[yY]", day_form) else (f"{text} {default.year}", f"{day_form} %Y")
            return datetime.strptime(*dated).date()
        if not order and re.fullmatch(r"\d\d?[./-]\d\d?\.?|\d{1,7}(\.\d+)?", text):
            return None  # 03/01 and 202601 could be several things
        parsed = PARSER.parse(text, default=default, dayfirst=order.get("dayfirst"), yearfirst=order.get("yearfirst"))
        return None if parsed.tzinfo else parsed.date()  # a zone that got this far would be lost
    except (ValueError, OverflowError):
        return None


def _in_one_order(numeric: list[str], columns: dict[str, DateColumn]) -> dict[str, date]:
    """Day, month or year first: the order that reads every date, or else that gives by far the closest days."""
    parts = {text: found for text in numeric if (found := THREE_NUMBERS.fullmatch(text))}
    readings = []
    for order, day_at in (({"dayfirst": True}, 1), ({"dayfirst": False}, 3), ({"yearfirst": True}, 4)):
        # The parser swaps day and month where it must; such a date doesn't count as read in this order.
        days = ((text, _parsed(text, None, datetime.min, **order)) for text in numeric)
        readings.append({text: day for text, day in days if day and day.day == int(parts[text][day_at])})
    most = max(map(len, readings))
    day_first, month_first, year_first = (reading if len(reading) == most else None for reading in readings)
    if day_first and all(found[2] == "." for found in parts.values()):
        month_first = None  # nobody writes months first with dots
    options = [reading for reading in (day_first, month_first) if reading]
    if year_first and all(_span(year_first.values()) < _span(reading.values()) for reading in options):
        options.append(year_first)
    closest, *others = sorted(options, key=lambda reading: _span(reading.values())) or [{}]
    span = _span(closest.values())
    if all(other == closest or 4 * span < _span(other.values()) for other in others) and (
        span < 8 * most or all(other == closest for other in others)
    ):
        return closest
    text = next(text for text in numeric if any(other.get(text) != closest.get(text) for other in others))
    raise bad_cell(
        columns[text].table,
        columns[text].column,
        text,
        f'may have its day or its month first. Set {setting("date_format")}, such as "%d/%m/%Y".',
    )


def _span(days: Iterable[date]) -> int:
    ordinals = [day.toordinal() for day in days]
    return max(ordinals, default=0) - min(ordinals, default=0)


def _with_years(days: dict[str, date], year: int) -> dict[str, date]:
    """The dates begin after the longest gap in the year, so December runs on into January."""
    ordered = sorted(set(days.values()))
    gaps = [
        (day - before) % timedelta(366) or timedelta(366)
        for before, day in zip(ordered[-1:] + ordered, ordered, strict=False)
    ]
    start = ordered[gaps.index(max(gaps))] if gaps and max(gaps) > timedelta(45) else date.min
    dated = {text: _parsed(f"{year + (day < start)}-{day:%m-%d}", None, datetime.min) for text, day in days.items()}
    return {text: day for text, day in dated.items() if day}
