"""The state of every experiment on a report day, with the log of what has been news."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from liftwatch.analysis.news import compose, new_entries
from liftwatch.model.news import Digest, Entry, Summary
from liftwatch.model.report import Problem
from liftwatch.settings.values import address_in
from liftwatch.warehouse import news, results
from liftwatch.warehouse.connection import Warehouse


@dataclass(frozen=True)
class Edition:
    day: date
    summaries: list[Summary]
    problems: list[Problem]
    log: list[Entry]
    yesterdays: int  # the last edition of an earlier day

    @property
    def number(self) -> int:
        return self.log[-1].edition if self.log else 0

    def digest(self, since: int | None = None, owner: str | None = None) -> Digest:
        own, problems = self.summaries, self.problems
        if owner is not None:
            own = [one for one in own if (address_in(one.owner) or "").casefold() == owner.casefold()]
            names = {one.name for one in own}
            problems = [problem for problem in problems if problem.name in names]
        return compose(self.day, own, problems, self.log, self.yesterdays if since is None else since)


def report_day(warehouse: Warehouse, asked: date) -> date:
    """The site is never rewound."""
    with warehouse.transaction() as connection:
        return max(asked, news.latest_report_day(connection) or asked)


def record_edition(warehouse: Warehouse, day: date, problems: Sequence[Problem], *, quiet: bool) -> Edition:
    with warehouse.transaction() as connection:
        summaries, log = results.read_summaries(connection), news.read_log(connection)
        added = new_entries(summaries, log, quiet=quiet)
        news.add_to_log(connection, day, added)
        news.record_report_day(connection, day, by_backfill=quiet)
        results.save_problems(connection, problems)
        return Edition(day, summaries, sorted(problems), log + added, news.edition_before(connection, day))


def latest_edition(warehouse: Warehouse) -> Edition | None:
    """The experiments as stored, with nothing logged."""
    with warehouse.transaction() as connection:
        day = news.latest_report_day(connection)
        return (
            Edition(day, results.read_summaries(connection), results.read_problems(connection), [], 0) if day else None
        )
