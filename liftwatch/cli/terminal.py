"""What a command prints when it ends, and its exit status."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from liftwatch.progress import printable, say

if TYPE_CHECKING:
    from liftwatch.model.news import Summary
    from liftwatch.model.report import Problem

MOST_LINES = 40
FEW = 10  # more ended experiments than this would bury the live ones
COLOURS = {"ship": "green", "stop": "red", "fix_data": "yellow"}


def show_verdicts(summaries: Sequence["Summary"], site: Path) -> None:
    live = [one for one in summaries if one.status != "ended"]
    shown = (
        live if live and len(summaries) - len(live) > FEW else sorted(summaries, key=lambda one: one.status == "ended")
    )[:MOST_LINES]
    for one in shown:
        stale = f" No data since {one.last_words}." if one.status == "stale" else ""
        click.echo(
            f"{click.style(printable(one.name), bold=True)}: "
            f"{click.style(printable(one.headline), COLOURS.get(one.action or ''))}{stale}"
        )
        if detail := "; ".join(filter(None, [one.figures, one.progress])):
            click.echo(f"  {printable(detail)}")
    if more := len(summaries) - len(shown):
        click.echo(f"And {more:,} more on the site.")
    click.echo(f"Site: {printable(str(site / 'index.html'))}")


def finish(problems: Sequence["Problem"], *, anything_read: bool) -> None:
    for problem in problems[:MOST_LINES]:
        say(problem.detail if problem.detail.startswith(problem.name) else str(problem))
    if any(problem.failed for problem in problems):
        sys.exit(1 if anything_read else 2)


def write_bytes(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
