"""Where each page lives in the site, and the mark by which Liftwatch knows its own files."""

import hashlib
import re
from datetime import date
from functools import cache

INDEX, EXPERIMENTS, DAYS = "index.html", "experiments", "days"
COUNTS_HEADER = "period,metric,variant,denominator,total"


@cache
def slug(name: str) -> str:
    """Safe in a URL and on any file system, and distinct for names that differ only in case or punctuation."""
    if re.fullmatch(r"[a-z0-9]+([_-][a-z0-9]+)*", name) and len(name) <= 80:
        return name
    from slugify import slugify

    return f"{slugify(name, max_length=60) or 'experiment'}--{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def page_path(experiment: str) -> str:
    return f"{EXPERIMENTS}/{slug(experiment)}.html"


def counts_path(experiment: str) -> str:
    return f"{EXPERIMENTS}/{slug(experiment)}.csv"


def day_path(day: date) -> str:
    return f"{DAYS}/{day}.html"


def mark(path: str) -> str:
    """It names the file, so that a copy that someone keeps under another name is theirs."""
    return f"Liftwatch ({path})"


def is_ours(path: str, beginning: str) -> bool:
    return (
        beginning.lstrip("\ufeff").startswith(COUNTS_HEADER)
        if path.endswith(".csv")
        else f'content="{mark(path)}"' in beginning
    )
