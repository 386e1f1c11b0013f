"""A count and the job's reductions, for each of some bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from samebits import ExactTotals
from samebits.cli._arrow import Vector, padded
from samebits.cli._output.report import Value, as_floats, decimals
from samebits.cli._summaries.extremes import Extremes
from samebits.cli._summaries.sums import Bins, Sums, Totals
from samebits.cli._values import Values


@dataclass(frozen=True)
class Job:
    """The settings on which shards must agree. Saved files hold these fields by name."""

    command: str
    # Counting is always done, so it is not listed.
    reductions: tuple[Any, ...] = ()
    places: int | None = None
    dtype: str | None = None
    log: bool = False
    bytes: bool = False
    # The first column of numbers multiplies the second.
    weighted: bool = False
    ddof: int = 0


class Reducer:
    def __init__(self, job: Job, bins: Bins) -> None:
        self._job, self.bins = job, bins
        asked, places = set(job.reductions), job.places or 0
        # Named as in ExactTotals. A product has the places of both its factors.
        self.sums = {
            name: Sums(bins, places * factors)
            for name, factors, is_needed in [
                ("sums", 1 + job.weighted, asked - {"min", "max"}),
                ("squares", 2, asked & {"var", "std"}),
                ("weights", 1, job.weighted and "mean" in asked),
            ]
            if is_needed
        }
        self.extremes = {name: Extremes(bins, name, places) for name in asked & {"min", "max"}}
        # Without floats, a sum is printed in full.
        self.has_floats = False
        self._counts: Vector = np.zeros(0, np.int64)
        self._waiting_counts: Totals | None = None

    def grow(self, size: int) -> None:
        self.bins.size = max(self.bins.size, size)

    def add(
        self, rows: int, positions: Sequence[Vector], values: Values | None, weights: Values | None
    ) -> None:
        if positions:
            self._waiting_counts = self.bins.add(self._waiting_counts, positions)
        else:
            self.take_counts(np.array([rows]))
        if values is None:
            return
        self.has_floats |= bool(self.sums) and any(
            each.is_float for each in (values, weights) if each is not None
        )
        factors = {
            "sums": (values, weights),
            "squares": (values, values),
            "weights": (weights or values, None),
        }
        for name, sums in self.sums.items():
            sums.add(positions, *factors[name])
        for extremes in self.extremes.values():
            extremes.add(positions[0], values)

    def take_counts(self, counts: Vector, bins: Vector | None = None) -> None:
        self._counts = padded(self._counts, self.bins.size, 0)
        np.add.at(self._counts, np.arange(len(counts)) if bins is None else bins, counts)

    def counts(self) -> Vector:
        waiting, self._waiting_counts = self._waiting_counts, None
        self.take_counts(waiting.to("cpu").result().ravel() if waiting else np.zeros(0, np.int64))
        return self._counts

    def merge(self, other: "Reducer", bins: Vector | None = None) -> None:
        """The other's bin i joins bins[i], by default bin i."""
        bins = np.arange(other.bins.size) if bins is None else bins
        self.grow(int(bins.max(initial=-1)) + 1)
        self.take_counts(other.counts(), bins)
        self.has_floats |= other.has_floats
        for name, sums in self.sums.items():
            sums.take(other.sums[name].exact(), bins)
        for name, extremes in self.extremes.items():
            extremes.merge(other.extremes[name], bins)

    def results(self) -> dict[str, list[Value]]:
        job, counts = self._job, self.counts()
        totals = ExactTotals(counts, **{name: sums.exact() for name, sums in self.sums.items()})
        results: dict[str, list[Value]] = {"count": counts.tolist()}
        for name in job.reductions:
            if name in self.extremes:
                results[name] = self.extremes[name].results(counts)
            elif name == "sum" and totals.sums and not (self.has_floats or job.dtype):
                results[name] = decimals(totals.sums.integers, totals.sums.places)
            else:
                ddof = job.ddof if name in ("var", "std") else 0
                results[name] = totals.result(name, dtype=job.dtype or "float64", ddof=ddof).tolist()
        return results

    def state(self) -> dict[str, Any]:
        kept = {name: each.state() for name, each in (self.sums | self.extremes).items()}
        return kept | {"counts": self.counts().tolist(), "floats": self.has_floats}

    def load(self, state: dict[str, Any]) -> None:
        self.take_counts(np.array(state["counts"], np.int64))
        self.has_floats = bool(state["floats"])
        for name, each in (self.sums | self.extremes).items():
            each.load(state[name])

    def require_possible(self) -> None:
        """Raises ValueError for loaded totals that no rows could have given."""
        counts = self.counts()
        exact = {name: sums.exact() for name, sums in self.sums.items()}
        for sums in exact.values():
            if sums.integers[counts == 0].any() or sums.specials[counts == 0].any():
                raise ValueError("a bin has a total but no rows")
            if not self.has_floats and (sums.exponent or sums.specials.any()):
                raise ValueError("a sum of decimals is no decimal")
        if "squares" in exact:
            ExactTotals(counts, **exact).result("var")
        ends = {name: as_floats(each.results(counts)) for name, each in self.extremes.items()}
        if (counts < 0).any() or np.any(ends.get("min", -np.inf) > ends.get("max", np.inf)):
            raise ValueError("a count is negative, or a minimum is above its maximum")
