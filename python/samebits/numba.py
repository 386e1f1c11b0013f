"""Repeatable atomic adds in Numba's CUDA kernels and parallel loops. See `samebits.Cells`."""

# mypy: allow-untyped-decorators

import operator
from typing import Any

try:
    from numba import types
except ModuleNotFoundError as error:
    if error.name != "numba":
        raise
    raise ModuleNotFoundError(
        "samebits.numba needs Numba: pip install numba, or for a GPU 'numba-cuda[cu13]'", name="numba"
    ) from None

from llvmlite import ir
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload, register_jitable

from samebits import _cell_words
from samebits._cell_words import (
    bad_mark,
    carried,
    exact_term,
    fixed_term,
    shifted_to_nearest,
    take_apart,
    with_header_raised,
    wraps,
)
from samebits._raw_cells import BIAS, KINDS, MOST_AXES, CellKind, RawCells

__all__ = ["atomic_add"]

for _function in _cell_words.FUNCTIONS:
    register_jitable(_function)

_WORD = ir.IntType(64)
_GLOBAL_MEMORY = 1


def atomic_add(cells: RawCells, index: int | tuple[int, ...], value: float) -> bool:
    """Add `value` to the cell at `index`, in a function that `numba.cuda.jit` or `numba.njit` compiles.

    `cells` is the `raw` of a `samebits.Cells`. `index` is a tuple with a number for each axis, or one number
    that counts through them in row-major order. `value` is first converted to the cells' dtype. An index that
    is negative or too large changes no cell, gives False, and makes `result()` raise. `cells + n` starts n
    cells further on, as a pointer would.
    """
    raise TypeError("samebits.numba.atomic_add can be called only in a function that Numba compiles")


def _word_at(builder: Any, address: Any, on_gpu: bool) -> Any:
    if builder.module.triple.startswith("nvptx") != on_gpu:
        raise TypingError("samebits: cuda.jit needs Cells with device='cuda', and njit needs device='cpu'")
    return builder.inttoptr(address, _WORD.as_pointer(_GLOBAL_MEMORY if on_gpu else 0))


def _atomic(operation: str, on_gpu: bool) -> Any:
    """A relaxed operation on the word at an address, which returns the old word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw(
            operation, _word_at(builder, arguments[0], on_gpu), arguments[1], "monotonic"
        )

    return intrinsic(lambda typing, address, operand: (types.int64(types.int64, types.int64), generate))


def _compare_and_swap(on_gpu: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(
            _word_at(builder, arguments[0], on_gpu), *arguments[1:], "monotonic", "monotonic"
        )
        return builder.extract_value(outcome, 0)

    return intrinsic(lambda typing, address, expected, desired: (types.int64(*[types.int64] * 3), generate))


def _bits_as(real: Any) -> Any:
    """Converts a number to float32 or float64, and gives its sign-extended bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        converted = context.cast(builder, arguments[0], signature.args[0], real)
        return builder.sext(builder.bitcast(converted, ir.IntType(real.bitwidth)), _WORD)

    return intrinsic(lambda typing, value: (types.int64(value), generate))


@register_jitable
def _narrowed(bits: int, fraction_bits: int, exponent_bits: int) -> int:
    """A float64's bits rounded to a 16-bit format, since Numba has none on the CPU."""
    mantissa, position, sign, flag = take_apart(bits, 52, 11)
    infinity = ((1 << exponent_bits) - 1) << fraction_bits
    position += (1 << (exponent_bits - 1)) - 1024
    kept = shifted_to_nearest(mantissa, 52 - fraction_bits + max(0, -position))
    magnitude = infinity + (flag & 1) if flag else min((max(0, position) << fraction_bits) + kept, infinity)
    return int(magnitude | (sign << 15))


def _is_bool(cells: Any, field: str) -> bool:
    return isinstance(cells[cells.fields.index(field)], types.Boolean)


def _flat_index(cells: Any, index: Any, note_bad: Any) -> Any:
    """A function that gives whether each number is inside its axis, and the row-major index."""
    numbers = tuple(index) if isinstance(index, types.BaseTuple) else (index,)
    if not all(isinstance(number, types.Integer) for number in numbers):
        raise TypingError(f"samebits: the index is {index}, but must be an integer or a tuple of integers")
    if not isinstance(index, types.BaseTuple):
        return register_jitable(lambda cells, index: (True, types.int64(index)))
    rank = len(numbers)
    if not 0 < rank == sum(not _is_bool(cells, f"extent_{axis}") for axis in range(MOST_AXES)):
        raise TypingError(
            f"samebits: the index has {rank} numbers, but must have one for each axis of the cells, "
            f"up to {MOST_AXES}, or be a single integer"
        )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], signature.args[0], signature.return_type)

    as_int64 = intrinsic(lambda typing, numbers: (types.UniTuple(types.int64, rank)(numbers), generate))

    def flatten(cells: RawCells, index: tuple[int, ...]) -> tuple[bool, int]:
        shape = cells.extent_0, int(cells.extent_1), int(cells.extent_2), int(cells.extent_3)
        flat = 0
        for axis, number in enumerate(as_int64(index)):
            extent = shape[axis] - BIAS
            if not 0 <= number < extent:
                note_bad(cells, 1 + axis, number)
                return False, 0
            flat = flat * extent + number
        return True, flat

    return register_jitable(flatten)


def _adder(kind: CellKind) -> Any:
    """A function that adds a value to the cell with a number."""
    _, fraction_bits, exponent_bits, words, fixed, on_gpu = kind
    fetch_add, fetch_or, swap = _atomic("add", on_gpu), _atomic("or", on_gpu), _compare_and_swap(on_gpu)
    wide_bits = _bits_as(types.float32 if kind.dtype == "float32" else types.float64)
    narrow = fraction_bits < 23

    def add(cells: RawCells, number: int, value: float) -> None:
        address = cells.address + 8 * words * number
        bits = _narrowed(wide_bits(value), fraction_bits, exponent_bits) if narrow else wide_bits(value)
        if fixed:
            amount, bad = fixed_term(bits, fraction_bits, exponent_bits, cells.exponent - BIAS)
            if bad or wraps(fetch_add(address, amount), amount):
                fetch_or(address, 1)
            return
        word, digit, rest, flags = exact_term(bits, fraction_bits, exponent_bits)
        while word < words and digit | rest:
            digit, rest = carried(fetch_add(address + 8 * word, digit), digit, rest)
            word += 1
        seen = 0
        while digit | flags:
            raised = with_header_raised(seen, flags, digit)
            found = seen if raised == seen else swap(address, seen, raised)
            if found == seen:
                return
            seen = found

    return register_jitable(add)


def _bad_index_noter(on_gpu: bool) -> Any:
    """A function that notes an index in one of the words that `result()` reads."""
    fetch_max = _atomic("umax", on_gpu)

    def note_bad(cells: RawCells, mark: int, index: int) -> None:
        if cells.marks:
            fetch_max(cells.marks + 8 * mark, bad_mark(index))

    return register_jitable(note_bad)


def _is_raw(cells: Any) -> bool:
    # A parallel loop passes on the fields, but not the class.
    return getattr(cells, "fields", None) == RawCells._fields


@intrinsic
def _with_origin(typing: Any, cells: Any, origin: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.insert_value(*arguments, RawCells._fields.index("origin"))

    return cells(cells, types.int64), generate


@overload(operator.add)
@overload(operator.iadd)
def _compile_offset(cells: Any, count: Any) -> Any:
    def moved(cells: Any, count: Any) -> Any:
        return _with_origin(cells, cells.origin + types.int64(count))

    return moved if _is_raw(cells) and isinstance(count, types.Integer) else None


@overload(atomic_add)
def _compile_atomic_add(cells: Any, index: Any, value: Any) -> Any:
    if not _is_raw(cells):
        raise TypingError(f"samebits: cells is {cells}, but must be the `raw` of a samebits.Cells")
    if not isinstance(value, types.Integer | types.Float | types.Boolean):
        raise TypingError(f"samebits: the value is {value}, but must be a real number")
    kind = KINDS[sum(bit for bit in (1, 2, 4, 8) if _is_bool(cells, f"kind_{bit}"))]
    add, note_bad = _adder(kind), _bad_index_noter(kind.on_gpu)
    flat_index = _flat_index(cells, index, note_bad)

    def add_if_inside(cells: Any, index: Any, value: Any) -> Any:
        fits_axes, flat = flat_index(cells, index)
        if not fits_axes:
            return False
        number = flat + (cells.origin - BIAS)
        if not 0 <= number < cells.size - BIAS:
            note_bad(cells, 0, number)
            return False
        add(cells, number, value)
        return True

    return add_if_inside
