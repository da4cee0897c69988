"""A project: its folder, and the settings file in it."""

import tomllib
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

from liftwatch.errors import Mistake
from liftwatch.files import write_whole, writing
from liftwatch.settings.schema import Settings
from liftwatch.settings.validation import validated

FILE_NAME = "liftwatch.toml"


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

    def make_scratch(self, name: str) -> Path:
        """A folder for Liftwatch's own working files, which git ignores."""
        with writing(folder := self.folder / ".liftwatch" / name):
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(folder.parent / ".gitignore", b"*\n")
        return folder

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
    settings = validated(document, lambda place: f"{path}, {'.'.join(place)}")
    if not settings.sources:
        raise Mistake(f'{path}: no source of data. Add [sources.NAME] with path = "FILE".')
    for name, source in settings.sources.items():
        if bool(source.path) == bool(source.url) or (source.url and not source.query):
            raise Mistake(f"{path}, sources.{name}: give either `path`, or `url` and `query`.")
    return Project(folder.resolve(), settings)
