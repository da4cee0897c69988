"""Checking settings against the schema, with messages that say where each belongs."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from liftwatch.errors import Mistake, suggestion
from liftwatch.settings.schema import (
    Columns,
    Email,
    ExperimentSettings,
    MetricSettings,
    Section,
    Settings,
    Source,
)

SECTIONS: dict[type[Section], str] = {
    Settings: "at the top of the file, above any [table]",
    Source: "under [sources.NAME]",
    Columns: "in a source's `columns = { … }`",
    MetricSettings: "under [metrics.NAME]",
    ExperimentSettings: "under [defaults] or [experiments.NAME]",
    Email: "under [email]",
}


def validated(document: Mapping[str, Any], where: Callable[[list[str]], str]) -> Settings:
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        # The value itself is never shown: it may hold a password.
        lines = []
        for problem in error.errors():
            place = [part for part in problem["loc"] if isinstance(part, str)]
            unknown = problem["type"] == "extra_forbidden"
            lines.append(
                f"{where(place)}: {_unknown(place) if unknown else problem['msg'].removeprefix('Value error, ') + '.'}"
            )
        raise Mistake("\n".join(lines)) from None


def _unknown(place: list[str]) -> str:
    homes = [home for section, home in SECTIONS.items() if place[-1] in _keys(section)]
    if homes:
        return f"this setting belongs {', or '.join(homes)}."
    sections: dict[str, type[Section]] = {"sources": Source, "metrics": MetricSettings, "email": Email}
    section = (
        Settings if len(place) == 1 else Columns if len(place) == 4 else sections.get(place[0], ExperimentSettings)
    )
    return f"no such setting. {suggestion(place[-1], _keys(section))}"


def _keys(section: type[Section]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]
