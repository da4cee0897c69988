"""Which column has which role, and which metrics the settings ask for."""

from dataclasses import dataclass, field
from typing import NamedTuple

from liftwatch.errors import Mistake, quoted, setting, suggestion
from liftwatch.settings import Columns, Settings
from liftwatch.settings.schema import EVERY_METRIC
from liftwatch.settings.values import folded, words
from liftwatch.warehouse.reading.names import PIVOTED, USUAL_NAMES
from liftwatch.warehouse.reading.table import Table

MEASURES = ("conversions", "value", "count", "mean")


class Reading(NamedTuple):
    """One metric, and the columns that it is read from."""

    name: str
    role: str  # one of MEASURES
    column: int
    per: int | None = None
    covariate: int | None = None


@dataclass
class Roles:
    table: Table
    columns: dict[str, int] = field(default_factory=dict)
    segments: list[int] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    taken: set[int] = field(default_factory=set)
    by_outcome: bool = False  # each row counts the visitors who did, or didn't, convert

    @property
    def per_user(self) -> bool:
        return "visitors" not in self.columns and not any(reading.role == "count" for reading in self.readings)

    @property
    def keys(self) -> list[int]:
        """The columns that say what a row counts."""
        named = [column for role, column in self.columns.items() if role not in ("visitors", "variance")]
        return named + self.segments

    def unused_labels(self) -> list[int]:
        unused = {index for index, name in enumerate(self.table.header) if name} - self.taken - set(self.keys)
        return sorted(filter(self.table.holds_labels, unused))

    def claim(self, name: str, option: str) -> int:
        found = self.table.find(name)
        if len(found) != 1:
            fault = (
                "two columns have that name. Rename one."
                if found
                else f"there is no such column. {suggestion(name, filter(None, self.table.header))}"
            )
            raise Mistake(f'{self.table.label}: {setting(option)} is "{name}", but {fault}')
        self.taken.add(found[0])
        return found[0]

    def guess(self, role: str, *, own_name_only: bool = False) -> int | None:
        free = {index: name for index, name in enumerate(self.table.header) if index not in self.taken}
        innermost = {index: name.rpartition(".")[2] for index, name in free.items()}  # of a nested field
        usual = list(map(_squeezed, USUAL_NAMES[role]))
        for headings, names in [(free, usual[:1]), (free, usual), (innermost, usual)][: 1 if own_name_only else 3]:
            if len(found := [index for index, name in headings.items() if _squeezed(name) in names]) > 1:
                raise Mistake(
                    f"{self.table.label}: {quoted(self.table.header[index] for index in found)} could each be "
                    f"the {role}. Choose with {setting(role)}."
                )
            if found:
                self.taken.add(found[0])
                return found[0]
        return None

    def settle(self, role: str, named: str | None, *, own_name_only: bool = False) -> None:
        if named is None and (found := self.guess(role, own_name_only=own_name_only)) is not None:
            self.columns[role] = found

    def describe(self) -> str:
        header = self.table.header
        pairs = [
            *self.columns.items(),
            *(("segment", column) for column in self.segments),
            *((one.role, one.column) for one in self.readings),
        ]
        described = ", ".join(f'{role} "{header[column]}"' for role, column in dict.fromkeys(pairs))
        return described + " as yes or no for each row's visitors" * self.by_outcome


def _squeezed(heading: str) -> str:
    return PIVOTED.sub("", words(heading)).replace(" ", "")


def named_columns(columns: Columns, settings: Settings) -> list[str]:
    given = [*dict(columns).values(), *(plan.funnel for plan in settings.plans)]
    given += [(metric.conversions, metric.value, metric.per) for metric in settings.metrics.values()]
    return [name for names in given for name in (names if isinstance(names, tuple) else [names]) if name]


def wanted_metrics(columns: Columns, settings: Settings, table: Table | None) -> list[tuple[str, str, str]]:
    """(name, role, column) for each metric named. Those in [metrics] and funnels count if the table has them."""
    listed = [(name, role, name) for role in ("conversions", "value", "count") for name in getattr(columns, role)]
    listed += [(columns.mean, "mean", columns.mean)] if columns.mean else []
    defined = [
        (name, role, column)
        for name, metric in settings.metrics.items()
        for role, column in (("conversions", metric.conversions), ("value", metric.value or (metric.event and "value")))
        if column and name != EVERY_METRIC
    ]
    # A funnel's last step is what it is for, so it comes first.
    steps = [(step, "conversions", step) for plan in settings.plans for step in (*plan.funnel[-1:], *plan.funnel[:-1])]
    optional = [metric for metric in defined + steps if table is None or table.find(metric[2])]
    renamed = {(role, folded(column)): (name, role, column) for name, role, column in reversed(defined)}
    metrics: dict[str, tuple[str, str, str]] = {}
    for name, role, column in [
        renamed.get((role, folded(column)), (name, role, column)) for name, role, column in listed
    ] + optional:
        metrics.setdefault(folded(name), (name, role, column))
    return list(metrics.values())
