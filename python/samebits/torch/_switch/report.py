"""What ran under the switch."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from samebits import _core
from samebits.launch.report import Finding, merged, table

# The calls that were made exact since the process began. Kernels in Python count by the operator's name.
# Gates count for themselves, and the second table has the name for each gate's number. A thread cannot lose
# the GIL in the middle of adding to a count, so these need no lock, which a forked child could find taken.
calls_in_python: defaultdict[str, int] = defaultdict(int)
gate_names: dict[int, str] = {}

_UNSEEN = (
    "This covers only the operators that ran in this process. It cannot see kernels that CuPy, Numba or an "
    "extension's own functions launch (`samebits run` does), nor your seeds or the order of your data."
)


def _exact_calls() -> Counter[str]:
    calls = Counter(calls_in_python.copy())
    for gate, count in _core.shortcut_calls().items():
        calls[gate_names[gate]] += count
    return calls


class Report:
    """Calls by operator, from every thread, for as long as its switch was on. It prints as a table.

    `replaced` counts those that were summed exactly. `remaining` counts those that may vary from run to run.
    """

    def __init__(self, strict: bool, allow: str | Iterable[str] = ()) -> None:
        self._strict = strict
        self._allowed = frozenset([allow] if isinstance(allow, str) else allow)
        for name in self._allowed:
            if not isinstance(name, str):
                raise TypeError(f"allow holds {name!r}, but must hold names, as the report gives them")
        # The exact calls of its earlier spans, and the process's when its present span began.
        self._counts: tuple[Counter[str], Counter[str] | None] = Counter(), None
        # The first call of each operator that is not exact, and how many there were.
        self._doubts: dict[str, Finding] = {}
        self._doubtful_calls: defaultdict[str, int] = defaultdict(int)

    @property
    def replaced(self) -> Counter[str]:
        earlier, at_start = self._counts
        return earlier.copy() if at_start is None else earlier + (_exact_calls() - at_start)

    @property
    def remaining(self) -> Counter[str]:
        return Counter({each.name: each.calls for each in self._findings() if each.result == "may vary"})

    def _start(self) -> None:
        self._counts = self.replaced, _exact_calls()

    def _stop(self) -> None:
        self._counts = self.replaced, None

    def _findings(self) -> list[Finding]:
        exact = [Finding("operators", name, calls, "exact") for name, calls in self.replaced.items()]
        doubts = [
            replace(each, calls=self._doubtful_calls[name]) for name, each in self._doubts.copy().items()
        ]
        return merged([*exact, *doubts])

    def __repr__(self) -> str:
        findings = self._findings()
        return f"{table(findings, 'operator') if findings else 'No operator was replaced.'}\n{_UNSEEN}"
