"""Errors that a user can mend."""

import difflib
from collections.abc import Iterable

MISSPELT = 0.85  # a name this like another is a slip, not a new name


class Mistake(Exception):
    """Says where, what and the mend. It is shown without a traceback."""


def quoted(names: Iterable[object], most: int = 12) -> str:
    shown = [f'"{name}"' for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def near_miss(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    spelt = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spelt, n=1, cutoff=likeness)
    return f'Did you mean "{spelt[close[0]]}"?' if close else ""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    names = list(known)
    return near_miss(word, names) or (f"Choose from {quoted(names, 25)}." if names else "")


def setting(name: str) -> str:
    """How a message names a setting, so that it serves a settings file and a command line alike."""
    return f"`{name}` (--{name.replace('_', '-')})"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
