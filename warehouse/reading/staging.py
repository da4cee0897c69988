"""The scratch database in which a source is reduced, and the extract that comes out of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path

from liftwatch.errors import Mistake, setting
from liftwatch.model.calendar import Calendar
from liftwatch.model.facts import Metric
from liftwatch.settings import Settings, Source
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.roles import named_columns
from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.sql import Connection, insert_rows, listed, literal

MOST_VARIANTS, MOST_SEGMENT_VALUES, MOST_PERIODS = 100, 500, 20_000


@dataclass(frozen=True)
class Extract:
    counts: Path  # Parquet, with the columns of the warehouse's tables
    frequencies: Path
    calendar: Calendar
    metrics: list[Metric]
    crossovers: dict[str, int] | None
    follows_users: bool  # a later row can change an earlier day, so it is always read from the start
    from_database: bool
    whole_days: bool  # its first day can't have been cut short


@dataclass
class Stage:
    connection: Connection
    scratch: Path
    folder: Path  # where relative paths start
    name: str
    settings: Settings
    today: int
    since: date | None  # where a query with `:since` starts
    notes: list[str] = field(default_factory=list)
    suspects: list[tuple[Table, int, str]] = field(default_factory=list)  # what each `bad_cell` call would mean
    _numbers: Iterator[int] = field(default_factory=count)

    @property
    def source(self) -> Source:
        return self.settings.sources[self.name]

    @cached_property
    def named_columns(self) -> list[str]:
        return named_columns(self.source.columns, self.settings)

    def new_name(self) -> str:
        return f"staged_{next(self._numbers)}"

    def new_file(self) -> Path:
        return self.scratch / self.new_name()

    def tidy_labels(self, segments: list[str]) -> None:
        """Holds the staged `rows` to the limits, and spells alike the labels that differ in case, spacing or a stop."""
        limits = [("variant", MOST_VARIANTS, "variants", "variant")]
        limits += [
            (f"s{index}", MOST_SEGMENT_VALUES, f'values of "{name}"', "segment") for index, name in enumerate(segments)
        ]
        for column, most, what, option in limits:
            self.connection.execute(
                f"create or replace table labels as select experiment, {column} as label, count(*) as uses "
                "from rows group by all"
            )
            self.require_at_most(
                most, what, option, "select experiment, count(distinct lower(label)) as found from labels group by all"
            )
            spellings = defaultdict(list)
            for experiment, label in self.connection.execute(
                "select experiment, label from labels order by uses desc, label = upper(label), label"
            ).fetchall():
                spellings[experiment, folded(label).rstrip(".")].append(label)
            if others := [
                (experiment, other, usual) for (experiment, _), (usual, *rest) in spellings.items() for other in rest
            ]:
                self.connection.execute(
                    "create or replace table respelt (experiment varchar, other varchar, usual varchar)"
                )
                insert_rows(self.connection, "respelt", others)
                self.connection.execute(
                    f"update rows set {column} = usual from respelt "
                    f"where rows.experiment = respelt.experiment and {column} = other"
                )
        self.require_at_most(
            MOST_PERIODS, "dates", "date", "select experiment, count(distinct period) as found from rows group by all"
        )

    def require_at_most(self, most: int, what: str, option: str, counted: str) -> None:
        if over := self.connection.execute(f"from ({counted}) where found > {most} order by all limit 1").fetchone():
            raise Mistake(
                f'"{over[0]}" has {over[1]:,} {what}; the limit is {most:,}. '
                f"Check which column is {setting(option)}, or group its values."
            )


def segment_columns(segments: list[str]) -> str:
    """To follow another column in a select list."""
    return "".join(f", s{index}" for index in range(len(segments)))


def each_segment(segments: list[str]) -> str:
    """Repeats a row for everyone, and for its value in each segment column."""
    labels = ["''", *(f"{literal(name + '=')} || s{index}" for index, name in enumerate(segments))]
    return f"unnest([{listed(labels)}])" if segments else "''"
