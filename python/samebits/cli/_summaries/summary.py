"""What the summaries of all commands have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from samebits.cli._errors import counted
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Report


@dataclass(frozen=True)
class Job:
    """The settings on which shards must agree. Saved files hold these fields by name."""

    command: str
    # Counting is always done, so it is not listed.
    reductions: tuple[str, ...] = ()
    places: int | None = None
    dtype: str | None = None
    log: bool = False
    bytes: bool = False
    # The first column of numbers multiplies the second.
    weighted: bool = False
    ddof: int = 0


# For a saved file: more members for its description, and the accumulators' bytes.
State = tuple[dict[str, Any], list[bytes]]


class Summary(ABC):
    def __init__(self, job: Job) -> None:
        self.job = job
        # Keys or coordinates, and then the column that is summed.
        self.names: list[str] = []
        # Of each column of numbers: the one that its amounts name, or None.
        self.currencies: list[str | None] = []
        self.count = 0
        self.missing = 0

    def fill(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.count += batch.count
            self.missing += batch.rows - batch.count
            self._add(batch)

    def merge(self, other: "Summary") -> None:
        self.count += other.count
        self.missing += other.missing
        self.currencies = [own or more for own, more in zip_longest(self.currencies, other.currencies)]
        self._merge(other)

    def difference(self, other: Any) -> str | None:
        """Why a summary of the same job and columns cannot be merged, if it cannot."""
        del other
        return None

    def _totals(self) -> dict[str, Any]:
        return {"count": self.count, "missing": self.missing}

    def _footer(self, *more: str) -> str:
        return ", ".join([counted(self.count, "value"), f"{self.missing:,} missing", *more])

    @abstractmethod
    def _add(self, batch: Batch) -> None: ...

    @abstractmethod
    def _merge(self, other: Any) -> None: ...

    @abstractmethod
    def report(self) -> Report: ...

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "Summary": ...
