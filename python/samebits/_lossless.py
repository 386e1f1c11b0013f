"""What numpy.asarray would lose without a word: units, the meaning of Arrow's own types, and digits.

It gives all the parts of a list or a table one type, and float64 lacks most integers past 2**53.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PLAIN_NUMBERS = {bool, int, float, complex}


def libraries_of(x: Any) -> set[str]:
    """The packages that define the class of `x` and its bases."""
    return {base.__module__.partition(".")[0] for base in type(x).__mro__}


def is_flat(x: Sequence[Any]) -> bool:
    """Whether it holds only Python's own numbers."""
    return set(map(type, x)) <= _PLAIN_NUMBERS


def _is_sequence(x: Any) -> bool:
    return isinstance(x, Sequence) and not isinstance(x, str | bytes | bytearray | memoryview | range)


def parts_of(x: Any, name: str) -> Iterator[tuple[Any, str]]:
    """The columns of a table, or the flat lists and other items of nested lists, or else `x`, with names."""
    if _is_sequence(x) and not is_flat(x):
        for item in x:
            yield from parts_of(item, name)
        return
    libraries = libraries_of(x)
    if "pandas" in libraries and getattr(x, "ndim", 0) == 2:
        columns = x.items()
    elif "pyarrow" in libraries and hasattr(x, "columns"):
        columns = zip(x.column_names, x.columns, strict=True)
    elif "polars" in libraries and hasattr(x, "columns"):
        columns = zip(x.columns, x.get_columns(), strict=True)
    else:
        yield x, name
        return
    for label, column in columns:
        yield column, f"column {label!r} of {name}"


def _unit_of(x: Any) -> str | None:
    """As astropy, Pint, unyt and quantities keep it. A label in a file's or xarray's attributes is none."""
    libraries = libraries_of(x)
    if "pandas" in libraries:
        # Pint's columns keep it in their type. A `unit` of pandas' own is the resolution of times.
        unit = getattr(getattr(x, "dtype", None), "units", None)
    elif "xarray" in libraries:
        return _unit_of(x.data)
    else:
        own = [key for key in ("unit", "units") if hasattr(type(x), key) or key in getattr(x, "__dict__", ())]
        unit = getattr(x, own[0]) if own else None
    return None if unit is None or str(unit) in ("", "dimensionless") else str(unit)


def _arrow_extension_of(x: Any) -> str | None:
    kind = (
        x.type if "pyarrow" in libraries_of(x) else getattr(getattr(x, "dtype", None), "pyarrow_dtype", None)
    )
    extension = getattr(getattr(kind, "value_type", kind), "extension_name", None)
    return None if extension == "arrow.bool8" else extension


def refuse_lost_meaning(x: Any, name: str) -> None:
    for part, part_name in parts_of(x, name):
        if type(part) is np.ndarray or type(part) in _PLAIN_NUMBERS or isinstance(part, np.generic):
            continue
        if unit := _unit_of(part):
            raise TypeError(
                f"{part_name} has the unit {unit}, which this call would ignore; "
                "convert the arguments to matching units, and pass their plain numbers"
            )
        if extension := _arrow_extension_of(part):
            raise TypeError(
                f"{part_name} has Arrow's type {extension}, and this call would see only the numbers that "
                "store it; convert it to plain numbers or times first"
            )


def _integer_that_float64_lacks(part: Any) -> int | None:
    if isinstance(part, Sequence) and not isinstance(part, memoryview):
        return next((number for number in part if type(number) is int and float(number) != number), None)
    integers = np.asarray(part)
    if integers.dtype.kind not in "iu" or integers.itemsize < 8:
        return None
    # float64 holds an integer if its bits, from the lowest that is set, span at most 53 places.
    sizes = np.abs(integers.ravel()).astype(np.uint64)
    lacking = np.flatnonzero((sizes >> 53) >= np.maximum(sizes & -sizes, 1))
    return int(integers.flat[lacking[0]]) if lacking.size else None


def refuse_lost_digits(x: Any, converted: NDArray[Any], name: str) -> None:
    """`converted` is what NumPy made of `x`."""
    if converted.dtype.kind not in "fc" or isinstance(x, np.ndarray):
        return
    for part, part_name in parts_of(x, name):
        if (number := _integer_that_float64_lacks(part)) is not None:
            raise ValueError(
                f"{part_name} holds the integer {number}, which would be rounded, because {name} as a whole "
                f"converts to {converted.dtype}; pass the integers by themselves, or convert them first"
            )
