"""Messages and progress, on standard error."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 2.0  # seconds


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def working(label: str, total: int = 0) -> Iterator[Callable[[int], None]]:
    """Says how far the work has got, if it takes a while. Yields a function to call with each amount done."""
    finished, done, began = threading.Event(), 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done
        done += amount

    def report() -> None:
        while not finished.wait(max(PATIENCE, (time.monotonic() - began) / 5)):
            say(f"{label}: {f'{done:,} of {total:,} done, ' if total > 1 else ''}{time.monotonic() - began:.0f} s")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield advance
    finally:
        finished.set()
