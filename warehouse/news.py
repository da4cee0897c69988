"""What was reported, and who has been told."""

from collections.abc import Sequence
from datetime import date

from liftwatch.model.news import Entry
from liftwatch.warehouse.sql import Connection, insert_rows, one


def latest_report_day(connection: Connection, *, backfills_too: bool = True) -> date | None:
    return one(connection, "select max(day) from report_days where ? or not by_backfill", [backfills_too])  # type: ignore[no-any-return]


def record_report_day(connection: Connection, day: date, *, by_backfill: bool) -> None:
    connection.execute("insert into report_days select ?, ? except from report_days", [day, by_backfill])


def read_log(connection: Connection) -> list[Entry]:
    return [Entry(*row) for row in connection.execute("select * exclude (day) from news order by edition").fetchall()]


def add_to_log(connection: Connection, day: date, entries: Sequence[Entry]) -> None:
    insert_rows(connection, "news", [(entry.edition, day, *entry[1:]) for entry in entries])


def edition_before(connection: Connection, day: date) -> int:
    return int(one(connection, "select coalesce(max(edition), 0) from news where day < ?", [day]))


def owed(connection: Connection, day: date, recipient: str) -> tuple[int, bool]:
    """The last edition that the recipient had before this day's digest, and whether they have had this one."""
    last = connection.execute(
        "select if(day = $1, since, coalesce(through, since)), day = $1 and through is not null from deliveries "
        "where recipient = $2 and day <= $1 order by day desc limit 1",
        [day, recipient],
    ).fetchone()
    return last or (edition_before(connection, day), False)


def record_delivery(connection: Connection, day: date, recipient: str, since: int, through: int | None) -> None:
    connection.execute("delete from deliveries where day = ? and recipient = ?", [day, recipient])
    connection.execute("insert into deliveries values (?, ?, ?, ?)", [day, recipient, since, through])
