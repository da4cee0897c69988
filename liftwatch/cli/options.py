"""Options that several commands share. Those of `report` and `init` are made from the settings."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, get_origin

import click

from liftwatch.settings import MetricSettings
from liftwatch.settings.keywords import keywords

Command = TypeVar("Command", bound=Callable[..., Any])


class Day(click.ParamType):  # type: ignore[type-arg]
    name = "YYYY-MM-DD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:
        try:
            return date.fromisoformat(str(value))
        except ValueError:
            self.fail(f'"{value}" is not a date. Write it as 2026-01-31.', param, ctx)


class Share(click.ParamType):  # type: ignore[type-arg]
    name = "SHARE"

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        share = click.FLOAT(str(value).removesuffix("%"), param, ctx) / (100 if str(value).endswith("%") else 1)
        if not self.low < share < self.high:
            self.fail(
                f"{value} is not between {self.low:g} and {self.high:g}. Write five percent as 0.05 or 5%.", param, ctx
            )
        return float(share)


project_option = click.option(
    "--project", "folder", type=Path, default=Path(), metavar="DIR", help="The folder with liftwatch.toml."
)
verbose_option = click.option("--verbose", is_flag=True, help="Show Prefect's own logs.")
all_days_option = click.option("--all-days", is_flag=True, help="Results for every day, not only the last.")


def settings_options(command: Command) -> Command:
    for name, (section, field) in reversed(keywords().items()):
        flag, text = f"--{name.replace('_', '-')}", field.description or ""
        if section is MetricSettings:
            metavar = "METRIC" if field.annotation == bool | None else "[METRIC=]VALUE"
            option = click.option(flag, multiple=True, metavar=metavar, help=text)
        elif field.annotation in (bool, bool | None):
            option = click.option(
                f"{flag}/--no-{flag[2:]}" if field.default is None else flag, is_flag=True, default=None, help=text
            )
        else:
            several = get_origin(field.annotation) is tuple and name != "funnel"
            option = click.option(flag, multiple=several, help=text + " May be repeated." * several)
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    found = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if value not in (None, ())
    }
    return found | ({"exclude_dates": ",".join(found["exclude_dates"]).split(",")} if "exclude_dates" in found else {})
