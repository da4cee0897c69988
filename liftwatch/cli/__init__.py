"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import gc
import os
import sys

import click

from liftwatch import __version__
from liftwatch.cli import check, one_off, project, setup
from liftwatch.errors import Mistake
from liftwatch.progress import say


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="liftwatch")
def liftwatch() -> None:
    """Daily experiment reports with a verdict that is safe to read every day."""


for command in (
    setup.demo, setup.init, check.check, one_off.report, one_off.plan,
    project.run, project.backfill, project.schedule, project.export, project.forget,
):  # fmt: skip
    liftwatch.add_command(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle threads spin
    gc.set_threshold(200_000)  # imports make many objects and free none
    try:
        liftwatch(prog_name="liftwatch")
    except Mistake as mistake:
        say(str(mistake))
        sys.exit(2)
    except OSError as error:  # a library's own cache or temporary file
        say(f"{error}. Check the free space, and the permissions of the project and the temporary folder.")
        sys.exit(2)
