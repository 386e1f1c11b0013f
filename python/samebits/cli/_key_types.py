"""What the text of a key stands for."""

from dataclasses import dataclass

import pyarrow as pa

SECONDS_IN_A_DAY = 86_400
# A month has no fixed length, so an interval counts it as more than any number of days.
SECONDS_IN_A_MONTH = 10**20
_PLACES_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_NUMBERS = ("integer", "float32", "float64", "number", "unknown number")
_TIMES = ("date", "timestamp", "time", "duration")


@dataclass(frozen=True)
class KeyType:
    """Within one type, equal keys have equal text. A date's is its number of days since 1970, another
    time's is its number of ticks, and any other key's is as Arrow prints it.

    Besides Arrow's kinds there is "number", for a mixture of floats with other numbers, and "unknown number",
    for a saved result that does not say which floats it had.
    """

    kind: str = "text"
    # Of a decimal. For a time, a tick is 10^-places seconds.
    places: int = 0
    zone: str | None = None

    @classmethod
    def of(cls, kind: pa.DataType) -> "KeyType":
        if pa.types.is_boolean(kind):
            return cls("boolean")
        if pa.types.is_integer(kind):
            return cls("integer")
        if pa.types.is_floating(kind):
            return cls("float64" if pa.types.is_float64(kind) else "float32")
        if pa.types.is_decimal(kind):
            return cls("decimal", max(kind.scale, 0))
        if pa.types.is_date(kind):
            return cls("date")
        if pa.types.is_timestamp(kind):
            return cls("timestamp", _PLACES_OF_UNIT[kind.unit], kind.tz)
        if pa.types.is_time(kind) or pa.types.is_duration(kind):
            return cls("time" if pa.types.is_time(kind) else "duration", _PLACES_OF_UNIT[kind.unit])
        return cls()

    @property
    def is_number(self) -> bool:
        """Whether the output gives it as one. A decimal is given as text, with all its places."""
        return self.kind in _NUMBERS

    @property
    def is_time(self) -> bool:
        return self.kind in _TIMES

    @property
    def family(self) -> str:
        """Keys can be compared by value only within a family."""
        if self.kind in ("date", "timestamp"):
            return "times with a time zone" if self.zone else "dates or times without a time zone"
        return {"text": "text", "uuid": "text", "time": "times of day", "duration": "durations"}.get(
            self.kind, "numbers"
        )
