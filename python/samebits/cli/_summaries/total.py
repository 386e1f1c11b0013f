"""sum, mean, var and std."""

from collections.abc import Sequence
from typing import Any

from samebits.cli._decimals import ValueType
from samebits.cli._input.request import Batch
from samebits.cli._output.report import Field, Report
from samebits.cli._summaries.reducer import Reducer
from samebits.cli._summaries.summary import Job, State, Summary


class TotalSummary(Summary):
    def __init__(self, job: Job, value_type: ValueType, device: str) -> None:
        super().__init__(job)
        self._reducer = Reducer(job, value_type, 1, device)

    def _add(self, batch: Batch) -> None:
        self._reducer.add(batch.values, None, batch.weights)

    def _merge(self, other: "TotalSummary") -> None:
        self._reducer.merge(other._reducer)

    def report(self) -> Report:
        reduction = self.job.command
        document = self._totals() | {reduction: self._reducer.results()[reduction][0]}
        fields = [Field(name, [value]) for name, value in document.items()]
        return Report(document, fields, shown=[Field("column", self.names[-1:], is_text=True), *fields])

    def state(self) -> State:
        return self._reducer.state()

    @classmethod
    def restore(cls, job: Job, details: dict[str, Any], sections: Sequence[bytes]) -> "TotalSummary":
        reducer = Reducer.restore(job, details, sections)
        summary = cls(job, reducer.value_type, "cpu")
        summary._reducer.merge(reducer)
        return summary
