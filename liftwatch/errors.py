"""Errors that a user can mend."""

import difflib
from collections.abc import Iterable


class Mistake(Exception):
    """Says where, what and the mend. It is shown without a traceback."""


def quoted(names: Iterable[object], most: int = 12) -> str:
    shown = [f'"{name}"' for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    spelt = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spelt, n=1)
    return f'Did you mean "{spelt[close[0]]}"?' if close else f"Choose from {quoted(spelt.values(), 25)}."


def setting(name: str) -> str:
    """How a message names a setting, so that it serves a settings file and a command line alike."""
    return f"`{name}` (--{name.replace('_', '-')})"
