"""From a settings file, or from the keywords of `report` and `analyze`, to checked settings."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from liftwatch.errors import Mistake, setting, suggestion
from liftwatch.settings.schema import (
    EVERY_METRIC,
    Columns,
    Email,
    ExperimentSettings,
    MetricSettings,
    Settings,
    Source,
    Table,
)

FILE_NAME = "liftwatch.toml"
TABLES: dict[type[Table], str] = {
    Settings: "at the top of the file, above any [table]",
    Source: "under [sources.NAME]",
    Columns: "in a source's `columns = { … }`",
    MetricSettings: "under [metrics.NAME]",
    ExperimentSettings: "under [defaults] or [experiments.NAME]",
    Email: "under [email]",
}


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings

    @property
    def warehouse(self) -> Path:
        return self.folder / "warehouse.duckdb"

    @property
    def site(self) -> Path:
        return self.folder / "site"

    @property
    def outbox(self) -> Path:
        return self.folder / "outbox"

    @property
    def scratch(self) -> Path:
        return self.folder / ".liftwatch"

    @property
    def lock(self) -> Path:
        return self.scratch / "lock"

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.settings.timezone)).date()

    def yesterday(self) -> date:
        return self.today() - timedelta(1)


def read_project(folder: Path) -> Project:
    path = folder / FILE_NAME
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"), parse_float=Decimal)
    except (FileNotFoundError, NotADirectoryError):
        raise Mistake(f"{path}: no such file. Make one with `liftwatch init`, or name --project.") from None
    except UnicodeDecodeError:
        raise Mistake(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise Mistake(
            f"{path}: can't be read as TOML: {error}. Look there for curly quotes, odd spaces or stray text."
        ) from None
    settings = _validated(document, lambda place: f"{path}, {'.'.join(place)}")
    if not settings.sources:
        raise Mistake(f'{path}: no source of data. Add [sources.NAME] with path = "FILE".')
    for name, source in settings.sources.items():
        if bool(source.path) == bool(source.url) or (source.url and not source.query):
            raise Mistake(f"{path}, sources.{name}: give either `path`, or `url` and `query`.")
    return Project(folder.resolve(), settings)


def keywords() -> dict[str, tuple[type[Table], FieldInfo]]:
    """The settings that `report` and `analyze` take, each with the table it belongs to."""
    found: dict[str, tuple[type[Table], FieldInfo]] = {"timezone": (Settings, Settings.model_fields["timezone"])}
    for table in (Columns, Source, MetricSettings, ExperimentSettings):
        for name, field in table.model_fields.items():
            if name not in ("path", "url", "columns", "timeout"):
                found.setdefault(name, (table, field))
    return found


def document_from_keywords(name: str, paths: list[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings file that says the same as these keywords."""
    known, source = keywords(), dict[str, Any](path=paths)
    document: dict[str, Any] = {"sources": {name: source}}
    for key, value in given.items():
        if key not in known:
            raise Mistake(f'"{key}" is not a setting. {suggestion(key, known)}')
        table = known[key][0]
        if value is None:
            continue
        if table is MetricSettings:
            for metric, own in _by_metric(key, value).items():
                document.setdefault("metrics", {}).setdefault(metric, {})[key] = own
        elif table is Columns:
            source.setdefault("columns", {})[key] = value
        elif table is ExperimentSettings:
            document.setdefault("defaults", {})[key] = value
        else:
            (source if table is Source else document)[key] = value
    return document


def settings_from_keywords(name: str, paths: list[str], given: Mapping[str, Any]) -> Settings:
    document = document_from_keywords(name, paths, given)
    return _validated(
        document, lambda place: next((setting(key) for key in reversed(place) if key in given), "Settings")
    )


def _by_metric(key: str, value: Any) -> Mapping[str, Any]:
    """`METRIC=VALUE` is for one metric and a bare value for all; a yes/no setting takes the metrics' names."""
    if isinstance(value, Mapping):
        return value
    entries = value if isinstance(value, list | tuple) else [value]
    if key == "lower_is_better" and not isinstance(value, bool):
        return dict.fromkeys(entries, True)
    return dict(entry.split("=", 1) if "=" in str(entry) else (EVERY_METRIC, entry) for entry in entries)


def _validated(document: Mapping[str, Any], where: Callable[[list[str]], str]) -> Settings:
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
    homes = [home for table, home in TABLES.items() if place[-1] in _keys(table)]
    if homes:
        return f"this setting belongs {', or '.join(homes)}."
    sections: dict[str, type[Table]] = {"sources": Source, "metrics": MetricSettings, "email": Email}
    table = Settings if len(place) == 1 else Columns if len(place) == 4 else sections.get(place[0], ExperimentSettings)
    return f"no such setting. {suggestion(place[-1], _keys(table))}"


def _keys(table: type[Table]) -> list[str]:
    return [field.alias or name for name, field in table.model_fields.items()]


def source_name(paths: list[str]) -> str:
    """What to call data that has no project: its file's name, or for several files their folder's."""
    if len(paths) == 1 and not any(wildcard in Path(paths[0]).name for wildcard in "*?"):
        return stem_of(paths[0])
    return (Path(paths[0]).resolve().parent.name if paths else "") or "experiment"


def stem_of(file: str) -> str:
    path = Path(file)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
