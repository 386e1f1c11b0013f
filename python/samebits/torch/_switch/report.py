"""What ran under the switch."""

from collections import Counter


class Report:
    """Calls by operator, from every thread, for as long as its switch was on. It prints as a table.

    `replaced` counts those that were summed exactly. `remaining` counts those that are known to vary from run
    to run, and that PyTorch's own kernels still ran.
    """

    def __init__(self, strict: bool) -> None:
        self.replaced: Counter[str] = Counter()
        self.remaining: Counter[str] = Counter()
        self._strict = strict
        self._advice: dict[str, str] = {}

    def __repr__(self) -> str:
        lines = [(name, calls, "exact") for name, calls in sorted(self.replaced.items())]
        lines += [
            (name, calls, f"may vary. {self._advice[name]}") for name, calls in sorted(self.remaining.items())
        ]
        if not lines:
            return "No operator was replaced, and none that is known to vary ran."
        width = max(len("operator"), *(len(name) for name, _, _ in lines))
        table = [("operator", "calls", "result"), *lines]
        return "\n".join(f"{name:{width}}  {calls:>7}  {result}" for name, calls, result in table)
