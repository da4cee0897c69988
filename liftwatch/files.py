"""Writing files so that no reader, and no later run, finds one half-written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from liftwatch.errors import Mistake


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk or a read-only folder into a message."""
    try:
        yield
    except OSError as error:
        raise Mistake(
            f"{path}: can't be written ({error.strerror}). Check the free space and the folder's permissions."
        ) from None


def write_whole(path: Path, content: bytes) -> None:
    with writing(path):
        if path.is_file() and path.read_bytes() == content:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.liftwatch")  # a fixed name, so a killed run's draft is reused
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
