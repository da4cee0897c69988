"""Daily experiment reports with a verdict that is safe to read every day."""

from typing import TYPE_CHECKING, Any

from liftwatch.errors import Mistake

if TYPE_CHECKING:
    from liftwatch.api import analyze

__version__ = "0.2.0"
__all__ = ["Mistake", "__version__", "analyze"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `liftwatch --help` doesn't wait for NumPy and DuckDB.
    if name == "analyze":
        from liftwatch.api import analyze

        return analyze
    raise AttributeError(name)
