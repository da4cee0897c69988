"""Writing the site. A file is ours only if it says so, and no other is ever changed or removed."""

from collections.abc import Callable, Mapping
from pathlib import Path

from liftwatch.analysis.programme import overview
from liftwatch.errors import Mistake
from liftwatch.files import write_whole, writing
from liftwatch.refresh.editions import Edition
from liftwatch.templates import pages
from liftwatch.templates.links import DAYS, EXPERIMENTS, INDEX, counts_path, day_path, is_ours, page_path
from liftwatch.warehouse import results
from liftwatch.warehouse.connection import Warehouse


def pages_in(site: Path) -> Callable[[str], bool]:
    """Tells whether an experiment's files are there, from one listing of the folder."""
    present = _listing(site, EXPERIMENTS)
    return lambda name: page_path(name) in present and counts_path(name) in present


def write_files(site: Path, files: Mapping[str, str]) -> None:
    for name, content in files.items():
        with writing(path := site / name):
            if path.exists() and not _ours(site, name):
                raise Mistake(
                    f"{path}: Liftwatch didn't write this file, so it won't replace it. Move it, or use another folder."
                )
        write_whole(path, content.encode())


def publish_site(site: Path, warehouse: Warehouse, edition: Edition, *, with_digest: bool) -> None:
    """The index, and the day's digest. The experiments' pages were written as they were analysed."""
    if with_digest:
        write_files(site, {day_path(edition.day): pages.day_page(edition.digest())})
    with warehouse.transaction() as connection:
        programme = overview(edition.summaries, results.read_outcomes(connection))
    days = sorted((name for name in _listing(site, DAYS) if pages.is_day(name)), reverse=True)
    write_files(site, {INDEX: pages.index_page(edition.day, edition.summaries, edition.problems, programme, days)})
    current = {path(summary.name) for summary in edition.summaries for path in (page_path, counts_path)}
    # A copy of a CSV looks like the original, so one goes only with its own page; and first, in case of a kill.
    gone = [name for name in _listing(site, EXPERIMENTS) - current if name.endswith(".html") and _ours(site, name)]
    for page in gone:
        for name in (page.removesuffix(".html") + ".csv", page):
            with writing(site / name):
                if (site / name).exists() and _ours(site, name):
                    (site / name).unlink()


def _listing(site: Path, folder: str) -> set[str]:
    return {f"{folder}/{path.name}" for path in (site / folder).iterdir()} if (site / folder).is_dir() else set()


def _ours(site: Path, name: str) -> bool:
    if not (site / name).is_file():
        return False
    with (site / name).open("rb") as file:
        return is_ours(name, file.read(600).decode(errors="replace"))
