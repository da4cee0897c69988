"""What all tasks share."""

from typing import Generic, TypeVar

from prefect import task
from prefect.cache_policies import NONE

Content = TypeVar("Content")

# The warehouse's fingerprints decide what is redone, so Prefect neither hashes inputs nor stores results.
step = task(cache_policy=NONE, persist_result=False)


class Sealed(Generic[Content]):
    """Prefect walks every list and dataclass that it is handed, which can take longer than the task."""

    def __init__(self, content: Content) -> None:
        self.content = content
