"""sum and mean."""

from collections.abc import Sequence
from typing import Any

from samebits.cli._input.request import Batch
from samebits.cli._output.report import Field, Report
from samebits.cli._summaries.summary import Job, Reducer, Summary


class TotalSummary(Summary):
    def __init__(self, job: Job, device: str) -> None:
        super().__init__(job)
        self._reducer = Reducer(job, 1, device)

    def _add(self, batch: Batch) -> None:
        self._reducer.add(batch.numbers[0], None)

    def _merge(self, other: "TotalSummary") -> None:
        self._reducer.merge(other._reducer)

    def report(self) -> Report:
        reduction = self.job.command
        document = self._totals() | {reduction: self._reducer.results()[reduction][0]}
        fields = [Field(name, [value]) for name, value in document.items()]
        return Report(document, fields, shown=[Field("column", self.names, is_text=True), *fields])

    def state(self) -> tuple[dict[str, Any], list[bytes]]:
        return {}, self._reducer.states()

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], states: Sequence[bytes]) -> "TotalSummary":
        del details
        summary = cls(job, "cpu")
        summary._reducer.merge(Reducer.from_states(job, states))
        return summary
