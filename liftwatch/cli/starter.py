"""The settings file that `init` writes."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from liftwatch.api import require_analysable
from liftwatch.settings.keywords import settings_from_keywords, source_name

OPENING = "# Liftwatch settings. Paths are relative to this file; ${NAME} reads a secret from the environment.\n"
TOP = """\
# timezone = "Europe/Berlin"                      # where days begin and end; UTC if not set
# schedule = "0 7 * * *"                          # for `liftwatch schedule`
# site_url = "https://example.com/experiments"    # for the links in the email
"""
EXAMPLES = """
# Columns with usual names (variant, date, visitors, conversions, experiment) are found on their own.
# Other things that a source can say:
#   columns = { variant = "arm", conversions = ["signups", "purchases"], segment = "country" }
#   cumulative = true                             # the counts are running totals
#   url = "${DATABASE_URL}"                       # in place of path
#   query = "select * from daily_counts where day between :since and :until"

# [metrics.refunds]
# lower_is_better = true

# An experiment that is in the data needs no entry. [defaults] takes the same settings, for all of them.
# [experiments.checkout-button]
# hypothesis = "A bolder button gets more sign-ups."
# control = "A"
# planned_days = 21
# weights = { A = 9, B = 1 }
# guardrails = ["refunds"]

# [email]
# to = ["team@example.com"]
# from = "liftwatch@example.com"
# smtp = "${SMTP_URL}"                            # smtp://user:password@host:587; without it, mail goes to outbox/
"""


def starter_settings(folder: Path, files: list[str], keywords: dict[str, Any]) -> str:
    """With files, they are read first, so that the settings are known to work."""
    name = source_name(files) if files else "web"
    if files:
        require_analysable(files, keywords)
    paths = [_relative(file, folder) for file in files] or ["exports/*.csv"]
    moved = {"events": [_relative(file, folder) for file in keywords["events"]]} if "events" in keywords else {}
    document = settings_from_keywords(name, paths, keywords | moved).model_dump(exclude_unset=True)
    if len(paths) == 1:
        document["sources"][name]["path"] = paths[0]
    return f"{OPENING}{TOP}\n{tomli_w.dumps(document)}{EXAMPLES}"


def _relative(file: str, folder: Path) -> str:
    return Path(os.path.relpath(Path(file).expanduser(), folder)).as_posix()
