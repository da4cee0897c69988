"""The commands that need no project."""

import json
from datetime import date
from pathlib import Path
from typing import Any

import click

from liftwatch.cli import terminal
from liftwatch.cli.options import Day, Share, all_days_option, given, settings_options
from liftwatch.progress import say

MOST_WARNINGS = 10


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--out", type=Path, default=Path("report"), metavar="DIR", help="Where the pages go; report/ if not given."
)
@click.option("--as-of", type=Day(), help="The report day; today if not given.")
@click.option("--name", help="The experiment's name, if no column has it.")
@click.option("--json", "as_json", is_flag=True, help="Print the output tables as one JSON object.")
@all_days_option
@settings_options
def report(
    files: tuple[str, ...],
    out: Path,
    as_of: date | None,
    name: str | None,
    as_json: bool,
    all_days: bool,
    **options: Any,
) -> None:
    """Files in, pages out, verdicts on the terminal."""
    from liftwatch.api import analyze
    from liftwatch.warehouse import export, results

    analysis = analyze(files, as_of=as_of, name=name, **given(options))
    analysis.save(out)
    with analysis.warehouse.reading() as connection:
        for experiment, detail in results.warnings(connection, MOST_WARNINGS):
            say(f"{experiment}: warning: {detail}")
        if as_json:
            terminal.write_bytes(export.as_json(connection, all_days=all_days))
        else:
            terminal.show_verdicts(analysis.edition.summaries, out)
    terminal.finish(analysis.problems, anything_read=True)


@click.command()
@click.option(
    "--baseline", "--rate", "rate", type=Share(0, 1), required=True, help="The control's rate, such as 0.05 or 5%."
)
@click.option("--lift", type=Share(-1, 1000), help="The relative lift to find, such as 0.1 or 10%.")
@click.option("--daily-visitors", type=click.IntRange(1), help="Visitors a day, in all arms.")
@click.option("--planned-days", type=click.IntRange(1, 3650), help="The planned length; 28, or what the traffic needs.")
@click.option("--arms", type=click.IntRange(2, 100), default=2, show_default=True, help="Arms, with the control.")
@click.option(
    "--alpha", type=Share(0, 0.5), default=0.05, show_default=True, help="The accepted chance of a false verdict."
)
@click.option("--power", type=Share(0.3, 1), default=0.8, show_default=True, help="The chance of finding the lift.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def plan(
    rate: float,
    lift: float | None,
    daily_visitors: int | None,
    planned_days: int | None,
    arms: int,
    alpha: float,
    power: float,
    as_json: bool,
) -> None:
    """Visitors and days for a lift, or the lift that traffic can find."""
    from liftwatch.analysis import plan as planning

    needs = planning.plan(rate, lift, daily_visitors, planned_days, arms=arms, alpha=alpha, power=power)
    if as_json:
        click.echo(json.dumps(needs._asdict()))
        return
    click.echo(
        f"To find a lift of {100 * needs.lift:+.3g}% ({100 * rate:.3g}% to {100 * rate * (1 + needs.lift):.3g}%) "
        f"{power:.0%} of the time, reading daily:"
    )
    click.echo(
        f"  {needs.visitors_per_arm:,} visitors an arm: {needs.visitors_per_day:,} a day in all, "
        f"for {needs.planned_days} days."
    )
    click.echo(f"  One test at the end, with no looking, would need {needs.fixed_sample_per_arm:,} an arm.")
    if lift is not None and daily_visitors and daily_visitors < needs.visitors_per_day:
        click.echo(f"  {daily_visitors:,} a day is too few. Leave out --planned-days to see how long they would take.")
    else:
        click.echo(f"Set planned_days = {needs.planned_days} before the experiment starts.")
