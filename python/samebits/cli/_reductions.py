"""What each reduction needs. The flags, the summaries and the saved files all read these rows."""

from dataclasses import dataclass
from typing import Literal

Operation = Literal["sum", "mean", "count", "min", "max"]
DecimalOperation = Literal["sum", "min", "max"]


@dataclass(frozen=True)
class Reduction:
    # The accumulator that it keeps of floats and integers.
    operation: Operation
    # What it keeps of decimals, which are integers times a power of ten.
    decimal_operation: DecimalOperation
    # That total is divided by the count, so the result is a float.
    is_quotient: bool = False
    # The result is one of the values, so --dtype leaves it alone and an empty bin has none.
    picks_a_value: bool = False
    # The result comes from the sums of the values and of their squares.
    is_spread: bool = False
    takes_root: bool = False

    def multiplies(self, weighted: bool) -> bool:
        """Its totals are then products, and it keeps no others."""
        return self.is_spread or (weighted and not self.picks_a_value)


# In the order of the output. Counting is always done, so it has no row.
REDUCTIONS = {
    "sum": Reduction("sum", "sum"),
    "mean": Reduction("mean", "sum", is_quotient=True),
    "var": Reduction("sum", "sum", is_spread=True),
    "std": Reduction("sum", "sum", is_spread=True, takes_root=True),
    "min": Reduction("min", "min", picks_a_value=True),
    "max": Reduction("max", "max", picks_a_value=True),
}
