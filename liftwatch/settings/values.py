"""The kinds of value that settings take, as people type them."""

import re
import unicodedata
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

ADDRESS = re.compile(r"[^\s<>()\[\]@,;:\"]+@[\w-]{1,63}(?:\.[\w-]{1,63})*(?!\.*[\w-])")


def folded(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words(heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|%", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))))


def address_in(text: str | None) -> str | None:
    found = re.search(f"<({ADDRESS.pattern})>", text or "") or re.search(f"({ADDRESS.pattern})", text or "")
    return found[1] if found else None


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float | Decimal) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _split_on_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _as_list(value)


def _fraction(value: Any) -> Any:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


def _period(value: Any) -> date | int:
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    try:
        return int(value) if re.fullmatch(r"-?\d{1,7}", str(value)) else date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write a date as 2026-01-31") from None


def _weights(value: Any) -> Any:
    if isinstance(value, str) and folded(value) == "none":
        return "none"
    try:
        pairs = [part.rsplit("=", 1) for part in value.split(",")] if isinstance(value, str) else value.items()
        weights = {str(arm).strip(): float(weight) for arm, weight in pairs}
    except (AttributeError, TypeError, ValueError):
        weights = {}
    if len(weights) < 2 or not all(0 < weight < float("inf") for weight in weights.values()):
        raise ValueError('give each arm a weight above 0, as { A = 9, B = 1 } or A=9,B=1; or "none"')
    return weights


def _cap(value: Any) -> Any:
    if not re.fullmatch(r"p[5-9]\d(\.\d+)?|\d+(\.\d+)?", text := folded(str(value))):
        raise ValueError('give a percentile such as "p99", or an amount')
    return text


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError('name a time zone such as "Europe/Berlin"') from None


def _cron(expression: str) -> str:
    from datetime import datetime

    from cronsim import CronSim, CronSimError

    try:
        _, _, days, _, weekdays = expression.upper().split()
        CronSim(expression, datetime.min)
    except (CronSimError, ValueError):
        raise ValueError('write five cron fields, such as "0 7 * * *" for 07:00 every day') from None
    if "W" in days or re.search(r"L|(^|,)\w+/", weekdays) or re.search(r"\b(\w+)-\1\b", expression):
        raise ValueError("Prefect misreads LW, the weekdays 5L and 1/2, and ranges such as 7-7; write it without them")
    return expression


def _address(text: str) -> str:
    if len(ADDRESS.findall(text)) != 1 or not text.isprintable():
        raise ValueError('give one address in each entry, such as "team@example.com"')
    return text


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text):
        raise ValueError('give an address that starts with "https://"')
    return text.rstrip("/")


Name = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]
Steps = Annotated[tuple[Name, ...], BeforeValidator(_split_on_commas)]
Number = Annotated[float, BeforeValidator(_fraction), Field(allow_inf_nan=False)]
Period = Annotated[date | int, BeforeValidator(_period)]
Periods = Annotated[tuple[Period, ...], BeforeValidator(_split_on_commas)]
Weights = Annotated[dict[str, float] | Literal["none"], BeforeValidator(_weights)]
Cap = Annotated[str, BeforeValidator(_cap)]
Zone = Annotated[str, AfterValidator(_zone)]
Cron = Annotated[str, AfterValidator(_cron)]
Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[tuple[Address, ...], BeforeValidator(_as_list)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
