"""Repeatable atomic adds in Triton kernels. See `samebits.Cells`."""

# mypy: allow-untyped-decorators

from types import FunctionType
from typing import Any

try:
    import triton
    import triton.language as tl
except ModuleNotFoundError as error:
    if error.name != "triton":
        raise
    raise ModuleNotFoundError("samebits.triton needs Triton: pip install triton", name="triton") from None

from samebits import _cell_words
from samebits._raw_cells import BIAS, KINDS, Fields

__all__ = ["atomic_add", "offset"]


def _compile_arithmetic() -> dict[str, Any]:
    """Triton lets a function call only compiled ones, so each gets globals that hold the others compiled."""
    compiled: dict[str, Any] = {"tl": tl, "__name__": _cell_words.__name__}
    for function in _cell_words.FUNCTIONS:
        compiled[function.__name__] = triton.jit(FunctionType(function.__code__, compiled))
    return compiled


_arithmetic = _compile_arithmetic()
_fixed_term = _arithmetic["fixed_term"]
_exact_term = _arithmetic["exact_term"]
_carried = _arithmetic["carried"]
_with_header_raised = _arithmetic["with_header_raised"]
_wraps = _arithmetic["wraps"]
_bad_mark = _arithmetic["bad_mark"]

_KINDS = tl.constexpr(KINDS)
_BIAS = tl.constexpr(BIAS)
_ON_GPU = tl.constexpr(not triton.knobs.runtime.interpret)


@triton.constexpr_function
def _kind_number(*marks: Any) -> int:
    return sum(mark.is_bool() << place for place, mark in enumerate(marks))


@triton.constexpr_function
def _fact(kind: int, name: str) -> Any:
    return getattr(_KINDS.value[kind], name)


@triton.constexpr_function
def _term_type(kind: int) -> Any:
    return getattr(tl, _KINDS.value[kind].dtype)


@triton.constexpr_function
def _bits_type(kind: int) -> Any:
    return getattr(tl, f"int{_term_type(kind).primitive_bitwidth}")


@triton.jit
def _raise_headers(
    first_words: "Any", idle_word: "Any", flags: "Any", carries: "Any", sem: tl.constexpr, scope: tl.constexpr
) -> "None":
    seen = tl.zeros_like(flags)
    raised = _with_header_raised(seen, flags, carries)
    while tl.max((raised != seen).to(tl.int32)) != 0:
        # A swap takes no mask, so where nothing is left to do it swaps a word for itself.
        wanted = raised != seen
        found = tl.atomic_cas(tl.where(wanted, first_words, idle_word), seen, raised, sem=sem, scope=scope)
        again = wanted & (found != seen)
        raised = tl.where(again, _with_header_raised(found, flags, carries), found)
        seen = found


@triton.jit
def _add_exactly(
    start: "Any",
    index: "Any",
    bits: "Any",
    mask: "Any",
    kind: tl.constexpr,
    sem: tl.constexpr,
    scope: tl.constexpr,
) -> "None":
    words: tl.constexpr = _fact(kind, "words")
    cells = start + index * words
    word, digit, rest, flags = _exact_term(
        tl.where(mask, bits, 0), _fact(kind, "fraction_bits"), _fact(kind, "exponent_bits")
    )
    # 2 while any element has a digit to add, and then 1 if any has a header to raise.
    left = 2
    while left == 2:
        adding = (word < words) & ((digit | rest) != 0)
        old = tl.atomic_add(cells + word, digit, mask=adding, sem=sem, scope=scope)
        next_digit, rest = _carried(old, tl.where(adding, digit, 0), rest)
        digit = tl.where(adding, next_digit, digit)
        rest = tl.where(adding, rest, 0)
        word += 1
        left = tl.max(tl.where((digit != 0) & (word < words), 2, ((digit | flags) != 0).to(tl.int32)))
    if left == 1:
        _raise_headers(cells, start, flags, digit, sem, scope)


@triton.jit
def offset(cells: "Any", count: "Any") -> "Any":
    """Return the cells from `count` further on, as `pointer + count` would for floats.

    Outside a kernel, write `cells.raw + count`.
    """
    return Fields(
        cells.address, cells.size, cells.origin + count, cells.marks, cells.exponent,
        cells.kind_1, cells.kind_2, cells.kind_4, cells.kind_8,
        cells.extent_0, cells.extent_1, cells.extent_2, cells.extent_3,
    )  # fmt: skip


@triton.jit
def atomic_add(
    cells: "Any",
    index: "Any",
    value: "Any",
    mask: "Any" = None,
    sem: tl.constexpr = None,
    scope: tl.constexpr = None,
) -> "Any":
    """Add `value` to the cells at `index`, where `mask` is true. The three broadcast together.

    `cells` is the `raw` of a `samebits.Cells`, and `index` counts through them in row-major order. `value` is
    first converted to the cells' dtype. An index outside them changes no cell, and makes `result()` raise.
    `sem` and `scope` are those of `tl.atomic_add`, but `sem` is "relaxed" by default. Returns where it added.
    """
    order: tl.constexpr = "relaxed" if sem is None else sem
    kind: tl.constexpr = _kind_number(
        cells.kind_1.dtype, cells.kind_2.dtype, cells.kind_4.dtype, cells.kind_8.dtype
    )
    tl.static_assert(
        _fact(kind, "on_gpu") == _ON_GPU,
        "samebits: a kernel needs Cells with device='cuda', and Triton's interpreter needs device='cpu'",
    )
    # Blocks of at least one element, so that scalars need no path of their own.
    position = tl.zeros([1], tl.int64) + index
    tl.static_assert(position.dtype.is_int(), "samebits: the index must be an integer")
    position = position.to(tl.int64) + (cells.origin - _BIAS)
    wanted = tl.full([1], 1, tl.int1)
    if mask is not None:
        wanted = tl.where(mask, wanted, False)
    position += tl.zeros_like(wanted)
    bits = tl.cast(value, _term_type(kind)).to(_bits_type(kind), bitcast=True) + tl.zeros_like(position)
    position += tl.zeros_like(bits)
    inside = (position >= 0) & (position < cells.size - _BIAS)
    added = wanted & inside
    start = tl.cast(cells.address, tl.int64).to(tl.pointer_type(tl.int64))
    if _fact(kind, "fixed"):
        amount, bad = _fixed_term(
            bits, _fact(kind, "fraction_bits"), _fact(kind, "exponent_bits"), cells.exponent - _BIAS
        )
        old = tl.atomic_add(start + position, amount, mask=added, sem=order, scope=scope)
        bad |= _wraps(old, amount)
        tl.atomic_or(start + position, bad, mask=added & (bad != 0), sem=order, scope=scope)
    else:
        _add_exactly(start, position, bits, added, kind, order, scope)
    marks = tl.cast(cells.marks, tl.int64) + tl.zeros_like(position)
    tl.atomic_max(
        marks.to(tl.pointer_type(tl.uint64)),
        _bad_mark(position).to(tl.uint64, bitcast=True),
        mask=wanted & ~inside & (marks != 0),
        sem="relaxed",
        scope=scope,
    )
    return added
