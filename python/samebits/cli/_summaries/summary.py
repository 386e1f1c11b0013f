"""What the summaries of all commands have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Any, cast

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._errors import counted
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Report, Value


@dataclass(frozen=True)
class Job:
    """The settings on which shards must agree. Saved files hold these fields by name."""

    command: str
    # Counting is always done, so it is not listed.
    reductions: tuple[str, ...] = ()
    value_type: str | None = None
    places: int | None = None
    dtype: str | None = None
    log: bool = False
    bytes: bool = False

    def decimals(self, scaled: Vector) -> list[Value]:
        return [Decimal(f"{int(value)}e-{self.places}") for value in scaled.tolist()]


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
    def state(self) -> tuple[dict[str, Any], list[bytes]]:
        """What a saved file needs: more fields for its description, and the accumulators' bytes."""

    @classmethod
    @abstractmethod
    def restore(cls, job: Job, details: dict[str, Any], states: Sequence[bytes]) -> "Summary": ...


class Reducer:
    """A count and the job's reductions, for each of some bins."""

    def __init__(self, job: Job, size: int, device: str) -> None:
        self._job = job
        self._accumulators = {
            name: samebits.Accumulator(
                size,
                dtype="int64" if name == "count" else job.value_type,
                reduce=cast(Any, name),
                device=device,
            )
            for name in ("count", *map(self._accumulated_as, job.reductions))
        }

    @classmethod
    def from_states(cls, job: Job, states: Sequence[bytes]) -> "Reducer":
        reducer = cls(job, 0, "cpu")
        loaded = [samebits.Accumulator.from_bytes(state) for state in states]
        for (name, empty), full in zip(list(reducer._accumulators.items()), loaded, strict=True):
            if (full.reduce, full.dtype, full.shape) != (empty.reduce, empty.dtype, loaded[0].shape[:1]):
                raise ValueError("an accumulator does not match the description")
            reducer._accumulators[name] = full
        return reducer

    def _accumulated_as(self, reduction: str) -> str:
        return "sum" if reduction == "mean" and self._job.places is not None else reduction

    @property
    def size(self) -> int:
        return int(self._accumulators["count"].shape[0])

    def states(self) -> list[bytes]:
        return [accumulator.to_bytes() for accumulator in self._accumulators.values()]

    def grow(self, size: int) -> None:
        if size > self.size:
            for accumulator in self._accumulators.values():
                accumulator._resize(size)

    def add(self, values: Vector | None, bins: Vector | None) -> None:
        for name, accumulator in self._accumulators.items():
            accumulator.add(None if name == "count" and bins is not None else values, bins)

    def merge(self, other: "Reducer", bins: Vector | None = None) -> None:
        """The other's bin i joins bins[i], by default bin i."""
        bins = np.arange(other.size) if bins is None else bins
        for name, accumulator in self._accumulators.items():
            accumulator._merge_into_bins(other._accumulators[name].to("cpu"), bins)

    def results(self, order: Vector | slice = slice(None)) -> dict[str, list[Value]]:
        counts = self._accumulators["count"].to("cpu").result()[order].tolist()
        return {"count": counts} | {name: self._result(name, order, counts) for name in self._job.reductions}

    def _result(self, reduction: str, order: Vector | slice, counts: list[int]) -> list[Value]:
        job = self._job
        is_extreme = reduction in ("min", "max")
        accumulator = self._accumulators[self._accumulated_as(reduction)].to("cpu")
        result = accumulator.result(dtype=None if is_extreme else job.dtype)[order]
        values: list[Value] = result.tolist()
        if job.places is not None and reduction == "mean":
            # Python rounds the quotient of two integers once.
            pairs = zip(result.tolist(), counts, strict=True)
            values = [total / (count * 10**job.places) if count else math.nan for total, count in pairs]
        elif job.places is not None:
            values = job.decimals(result)
        if is_extreme:
            values = [value if count else None for value, count in zip(values, counts, strict=True)]
        return values
