"""Periods are whole numbers: days since 1970 for dates, else the year or day number itself."""

from datetime import date, timedelta
from enum import StrEnum

EPOCH = date(1970, 1, 1)


class Calendar(StrEnum):
    DATE = "date"
    YEAR = "year"
    NUMBER = "number"
    NONE = "none"  # totals, whose one period is the day they were loaded

    def text(self, period: int) -> str:
        """For tables and machines."""
        return date_of(period).isoformat() if self is Calendar.DATE else str(period)

    def words(self, period: int) -> str:
        """For people."""
        if self is Calendar.DATE:
            day = date_of(period)
            return f"{day.day} {day:%b %Y}"
        return f"day {period}" if self is Calendar.NUMBER else str(period)

    @property
    def unit(self) -> str:
        return "year" if self is Calendar.YEAR else "day"


def period_of(day: date | int) -> int:
    return day if isinstance(day, int) else (day - EPOCH).days


def date_of(period: int) -> date:
    return EPOCH + timedelta(days=int(period))
