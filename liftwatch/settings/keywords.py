"""Settings from the options of `report` and the keywords of `analyze`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from liftwatch.errors import Mistake, setting, suggestion
from liftwatch.settings.schema import (
    EVERY_METRIC,
    Columns,
    ExperimentSettings,
    MetricSettings,
    Section,
    Settings,
    Source,
)
from liftwatch.settings.validation import validated


def keywords() -> dict[str, tuple[type[Section], FieldInfo]]:
    """The settings that `report` and `analyze` take, each with the section it belongs to."""
    found: dict[str, tuple[type[Section], FieldInfo]] = {"timezone": (Settings, Settings.model_fields["timezone"])}
    for section in (Columns, Source, MetricSettings, ExperimentSettings):
        for name, field in section.model_fields.items():
            if name not in ("path", "url", "columns", "timeout"):
                found.setdefault(name, (section, field))
    return found


def _document(name: str, paths: list[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings file that says the same as these keywords."""
    known, source = keywords(), dict[str, Any](path=paths)
    document: dict[str, Any] = {"sources": {name: source}}
    for key, value in given.items():
        if key not in known:
            raise Mistake(f'"{key}" is not a setting. {suggestion(key, known)}')
        section = known[key][0]
        if value is None:
            continue
        if section is MetricSettings:
            for metric, own in _by_metric(key, value).items():
                document.setdefault("metrics", {}).setdefault(metric, {})[key] = own
        elif section is Columns:
            source.setdefault("columns", {})[key] = value
        elif section is ExperimentSettings:
            document.setdefault("defaults", {})[key] = value
        else:
            (source if section is Source else document)[key] = value
    return document


def settings_from_keywords(name: str, paths: list[str], given: Mapping[str, Any]) -> Settings:
    document = _document(name, paths, given)
    return validated(
        document, lambda place: next((setting(key) for key in reversed(place) if key in given), "Settings")
    )


def _by_metric(key: str, value: Any) -> Mapping[str, Any]:
    """`METRIC=VALUE` is for one metric and a bare value for all; a yes/no setting takes the metrics' names."""
    if isinstance(value, Mapping):
        return value
    entries = value if isinstance(value, list | tuple) else [value]
    if key == "lower_is_better" and not isinstance(value, bool):
        return {str(name).removesuffix("=false"): not str(name).endswith("=false") for name in entries}
    return dict(entry.split("=", 1) if "=" in str(entry) else (EVERY_METRIC, entry) for entry in entries)


def source_name(paths: list[str]) -> str:
    """What to call data that has no project: its file's name, or for several files their folder's."""
    if len(paths) == 1 and not any(wildcard in Path(paths[0]).name for wildcard in "*?"):
        return stem_of(paths[0])
    return (Path(paths[0]).resolve().parent.name if paths else "") or "experiment"


def stem_of(file: str) -> str:
    path = Path(file)
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
