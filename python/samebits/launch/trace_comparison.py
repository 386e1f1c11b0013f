"""Compares the traces of a second run with those of the first, as they grow, a bounded piece at a time."""

import enum
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from samebits.launch import trace_format
from samebits.launch.trace_format import (
    ARGUMENTS,
    FIELDS,
    GENERATOR,
    HASH,
    HELPER,
    INPUT,
    LEADER,
    OUTPUT,
    PLACES,
    RECORD_BYTES,
    ROLES,
    STEP,
    TABLE,
    TIME,
    Site,
)

Records = NDArray[np.int64]
_RECORDS_AT_ONCE = 2**16


class Cause(enum.Enum):
    # Equal inputs gave different outputs.
    KERNEL = enum.auto()
    GENERATOR = enum.auto()
    ARGUMENT = enum.auto()
    # A tensor differed before the operator read it.
    DATA = enum.auto()
    RANKS = enum.auto()
    # The runs called different operators, or one of them called no more.
    PATH = enum.auto()


@dataclass(frozen=True)
class Difference:
    cause: Cause
    who: str
    # How many operators came before it, in its thread.
    earlier: int
    # What each run did there. Only runs that take different paths have two sites, or lack one.
    first: Site | None
    second: Site | None
    # When the second run came there.
    time: int
    # The last operator that wrote the tensor that differed.
    writer: Site | None = None


def _records(path: Path, begin: int, end: int) -> Records:
    if end <= begin:
        return np.empty((0, FIELDS), np.int64)
    values = np.fromfile(path, np.int64, FIELDS * (end - begin), offset=RECORD_BYTES * (1 + begin))
    return values.reshape(-1, FIELDS)


def _length(path: Path) -> int:
    return max(0, path.stat().st_size // RECORD_BYTES - 1) if path.exists() else 0


def _is_whole(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(1) != trace_format.WAITING


def traces(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.startswith((LEADER, HELPER)))


def _results_in_any_order(paths: list[Path]) -> int:
    total = 0
    for path in paths:
        length = _length(path)
        for begin in range(0, length, _RECORDS_AT_ONCE):
            records = _records(path, begin, min(length, begin + _RECORDS_AT_ONCE))
            total += int(records[records[:, STEP] % ROLES == OUTPUT, HASH].sum())
    return total % 2**64


class _Pair:
    """The traces of one thread in both runs. Either may be missing."""

    def __init__(self, first: Path, second: Path) -> None:
        self.first, self.second = first, second
        self.family = first.name.rpartition(".")[0]
        self.is_helper = first.name.startswith(HELPER)
        self.first_length = _length(first)
        self.compared = self.operators = 0
        self.difference: Difference | None = None

    def advance(self) -> None:
        end = min(self.first_length, _length(self.second)) if self.compared < self.first_length else 0
        while self.compared < end and self.difference is None:
            stop = min(end, self.compared + _RECORDS_AT_ONCE)
            first, second = (_records(path, self.compared, stop) for path in (self.first, self.second))
            roles = first[:, STEP] % ROLES
            # Inputs only explain a difference. One that changes no result does no harm.
            differs = (first[:, STEP] != second[:, STEP]) | (roles == OUTPUT) & (
                first[:, HASH] != second[:, HASH]
            )
            equal = int(differs.argmax()) if differs.any() else len(differs)
            self.operators += int((roles[:equal] == ARGUMENTS).sum())
            self.compared += equal
            if equal < len(differs):
                self.difference = self.explain()

    def explain(self) -> Difference:
        """The difference at the first record that has not been found equal."""
        at = self.compared
        sites = trace_format.read_sites(self.first.parent) | trace_format.read_sites(self.second.parent)
        first, second = (_records(path, at, min(at + 1, _length(path))) for path in (self.first, self.second))
        where = [sites[records[0, PLACES] >> 32] if len(records) else None for records in (first, second)]
        time = int(second[0, TIME]) if len(second) else np.iinfo(np.int64).max
        who = unquote(self.family.partition(".")[2])
        if not len(first) or not len(second) or first[0, STEP] != second[0, STEP]:
            return Difference(Cause.PATH, who, self.operators, where[0], where[1], time)
        cause, writer_number = self._cause(int(first[0, STEP]) - OUTPUT)
        writer = sites.get(writer_number)
        if writer is not None and writer.is_collective:
            cause = Cause.RANKS
        return Difference(cause, who, self.operators - 1, where[0], where[1], time, writer)

    def _cause(self, step: int) -> tuple[Cause, int]:
        """Also gives the site that last wrote the input at fault, or 0."""
        # Compiled code has the operators that it called between its inputs and its outputs.
        end, found = self.compared, np.empty(0, np.int64)
        while not len(found):
            begin = max(0, end - _RECORDS_AT_ONCE)
            found = begin + np.flatnonzero(_records(self.first, begin, end)[:, STEP] == step + ARGUMENTS)
            end = begin
        begin = int(found[-1])
        end = min(self.compared, begin + _RECORDS_AT_ONCE)
        first, second = _records(self.first, begin, end), _records(self.second, begin, end)
        roles = first[:, STEP] - step
        is_own = np.logical_and.accumulate((roles >= 0) & (roles < OUTPUT))
        differs = is_own & (first[:, HASH] != second[:, HASH])
        for cause, suspects in (
            (Cause.DATA, differs & (roles == INPUT)),
            (Cause.ARGUMENT, differs & (roles == ARGUMENTS)),
            (Cause.GENERATOR, differs & (roles == GENERATOR)),
            (Cause.DATA, is_own & (roles == TABLE)),
        ):
            if suspects.any():
                return cause, int(second[suspects.argmax(), PLACES]) % 2**32
        return Cause.KERNEL, 0


class Comparison:
    """`is_cut` says that the first run was stopped before its end."""

    def __init__(self, first: Path, second: Path, is_cut: bool) -> None:
        self._first, self._second, self._is_cut = first, second, is_cut
        self._pairs = {path.name: _Pair(path, second / path.name) for path in traces(first)}
        self._namesakes = Counter(pair.family for pair in self._pairs.values())

    @property
    def operators(self) -> int:
        """How many were found equal."""
        return sum(pair.operators for pair in self._pairs.values())

    @property
    def is_exhausted(self) -> bool:
        """Whether all that the first run's leaders recorded has been compared."""
        leaders = [pair for pair in self._pairs.values() if not pair.is_helper] or self._pairs.values()
        return all(pair.compared == pair.first_length or pair.difference for pair in leaders)

    def unfinished(self) -> list[str]:
        """Who ended without writing down its last operators on a GPU."""
        paths = [*traces(self._first), *traces(self._second)]
        lost = [path for path in paths if path.name.startswith(LEADER) and not _is_whole(path)]
        return sorted({unquote(path.stem.partition(".")[2]) for path in lost})

    def advance(self) -> None:
        for pair in self._pairs.values():
            pair.advance()
            is_longer = pair.compared == pair.first_length < _length(pair.second)
            if is_longer and not pair.difference and self._must_end_alike(pair, pair.first):
                pair.difference = pair.explain()

    def finish(self) -> None:
        """Both runs have ended well."""
        for path in traces(self._second):
            self._pairs.setdefault(path.name, _Pair(self._first / path.name, path))
        self.advance()
        for pair in self._pairs.values():
            if (
                pair.compared < pair.first_length
                and not pair.difference
                and self._must_end_alike(pair, pair.second)
            ):
                pair.difference = pair.explain()

    def _must_end_alike(self, pair: _Pair, shorter: Path) -> bool:
        return not self._is_cut and not pair.is_helper and (not shorter.exists() or _is_whole(shorter))

    def first_difference(self, is_finished: bool = False) -> Difference | None:
        certain: list[Difference] = []
        doubtful: list[_Pair] = []
        for pair in self._pairs.values():
            if pair.difference is None:
                continue
            # Helpers and namesakes may have shared out the same work in another way.
            if pair.difference.cause is Cause.KERNEL or not (
                pair.is_helper or self._namesakes[pair.family] > 1
            ):
                certain.append(pair.difference)
            else:
                doubtful.append(pair)
        if any(difference.cause is Cause.DATA and difference.writer is None for difference in certain):
            # Data that came in from nowhere may be theirs.
            certain += [pair.difference for pair in doubtful if pair.difference]
        elif is_finished and not certain:
            families = {
                family for family in {pair.family for pair in doubtful} if self._did_other_work(family)
            }
            certain += [pair.difference for pair in doubtful if pair.difference and pair.family in families]
        # A rank may queue its use of another's data before that one has queued the operator at fault.
        return min(certain, key=lambda each: (each.cause is Cause.RANKS, each.time), default=None)

    def _did_other_work(self, family: str) -> bool:
        pairs = [pair for pair in self._pairs.values() if pair.family == family]
        return _results_in_any_order([pair.first for pair in pairs]) != _results_in_any_order(
            [pair.second for pair in pairs]
        )
