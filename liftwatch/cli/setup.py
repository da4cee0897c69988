"""The commands that make a project."""

from pathlib import Path
from typing import Any

import click

from liftwatch.cli.options import given, settings_options, verbose_option
from liftwatch.cli.project import run
from liftwatch.errors import Mistake
from liftwatch.files import write_whole
from liftwatch.settings.project import FILE_NAME, read_project


@click.command()
@click.argument("folder", type=Path, default=Path("demo"), metavar="[DIR]")
@verbose_option
@click.pass_context
def demo(context: click.Context, folder: Path, verbose: bool) -> None:
    """Make a project of simulated experiments, and run it."""
    from liftwatch.cli.simulated import write_demo

    write_demo(folder)
    context.invoke(run, folder=folder, verbose=verbose)
    click.echo(f"Email: {max(read_project(folder).outbox.glob('????-??-??.eml'))}")


@click.command()
@click.argument("folder", type=Path, default=Path(), metavar="[DIR]")
@click.option("--from", "files", multiple=True, metavar="FILE", help="Fill the settings in from this file or glob.")
@settings_options
def init(folder: Path, files: tuple[str, ...], **options: Any) -> None:
    """Write a commented liftwatch.toml."""
    from liftwatch.cli.starter import starter_settings

    if (path := folder / FILE_NAME).exists():
        raise Mistake(f"{path} exists already. Edit it, or name another folder.")
    write_whole(path, starter_settings(folder, list(files), given(options)).encode())
    click.echo(
        f"Wrote {path}. {'Next' if files else 'Name your files in it, then'}: liftwatch check, and liftwatch run."
    )
