"""Exact sums of products, for weights, var and std, of floats, integers and decimals alike."""

import functools
import math
import operator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

import samebits
from samebits.cli._arrow import Vector
from samebits.cli._decimals import WORD_BITS, Decimals, Values
from samebits.cli._output.report import Value
from samebits.cli._reductions import Reduction
from samebits.cli._summaries.unrounded import FLOAT_UNIT_BITS, rounded_once, rounded_root, unrounded_products

_EXACT_IN_FLOAT64 = 1 << 53
_HALF_WORD = 32

# Numbers as sums of float64 arrays, each times 2^its key.
_Pieces = dict[int, Vector]


def _pieces_of(values: Values) -> _Pieces:
    columns = values.word_columns() if isinstance(values, Decimals) else [values]
    if columns[0].dtype.kind == "f":
        return {0: columns[0].astype(np.float64, copy=False)}
    pieces = {}
    for position, words in enumerate(columns):
        if max(int(words.max(initial=0)), -int(words.min(initial=0))) < _EXACT_IN_FLOAT64:
            pieces[position * WORD_BITS] = words.astype(np.float64)
        else:
            pieces[position * WORD_BITS] = (words & (1 << _HALF_WORD) - 1).astype(np.float64)
            pieces[position * WORD_BITS + _HALF_WORD] = (words >> _HALF_WORD).astype(np.float64)
    return pieces


def _nearly(pieces: _Pieces) -> Vector:
    """From the top down, which keeps the sign."""
    return functools.reduce(operator.add, (np.ldexp(pieces[shift], shift) for shift in sorted(pieces)[::-1]))


@dataclass
class _Sums:
    """For each bin, one of Python's integers over 2^bits * 10^places, and its NaN or infinity, or else 0."""

    integers: Vector
    specials: Vector
    bits: int = 0
    places: int = 0

    @classmethod
    def empty(cls, size: int) -> "_Sums":
        return cls(np.zeros(size, object), np.zeros(size))

    @property
    def denominator(self) -> int:
        return int(10**self.places << self.bits)

    def resize(self, size: int) -> None:
        more = _Sums.empty(max(size - len(self.integers), 0))
        self.integers = np.concatenate([self.integers[:size], more.integers])
        self.specials = np.concatenate([self.specials[:size], more.specials])

    def take(self, other: "_Sums", bins: Vector | slice = slice(None)) -> None:
        """The bins must be distinct."""
        before = self.denominator
        self.bits, self.places = max(self.bits, other.bits), max(self.places, other.places)
        self.integers = self.integers * (self.denominator // before)
        self.integers[bins] += other.integers * (self.denominator // other.denominator)
        with np.errstate(invalid="ignore"):
            self.specials[bins] += other.specials
        self.integers[self.specials != 0] = 0

    def shortened(self) -> "_Sums":
        """With as few bits as will do, so that equal sums have one spelling."""
        every = functools.reduce(operator.or_, self.integers, 1 << self.bits)
        spare = (every & -every).bit_length() - 1
        return _Sums(self.integers >> spare, self.specials, self.bits - spare, self.places)

    def state(self) -> dict[str, Any]:
        """The integers are hexadecimal text, since many readers of JSON would round them."""
        short = self.shortened()
        texts = [
            str(special) if special else hex(each)
            for each, special in zip(short.integers, short.specials.tolist(), strict=True)
        ]
        return {"bits": short.bits, "places": short.places, "totals": texts}

    @classmethod
    def restore(cls, state: dict[str, Any], size: int) -> "_Sums":
        texts, bits, places = state["totals"], int(state["bits"]), int(state["places"])
        if len(texts) != size or not 0 <= bits <= 2 * FLOAT_UNIT_BITS or not 0 <= places <= 1000:
            raise ValueError("the products do not match the accumulators")
        integers = np.array([int(text, 16) if "x" in text else 0 for text in texts], object)
        return cls(integers, np.array([0.0 if "x" in text else float(text) for text in texts]), bits, places)


class ProductTotals:
    """The sums of value * factor, and of the factors. A factor is a weight, or else the value itself."""

    def __init__(self, size: int, places: int, device: str) -> None:
        """Integers stand for themselves over 10^places."""
        self._size, self._places, self._device = size, places, device
        self._factors, self._products = _Sums.empty(size), _Sums.empty(size)
        self._has_floats = False
        # Products of pieces wait here, by the shift and places of the value and of the factor.
        self._waiting: dict[tuple[int, int, int, int], samebits.Accumulator] = {}

    def resize(self, size: int) -> None:
        self._size = size
        self._factors.resize(size)
        self._products.resize(size)
        for accumulator in self._waiting.values():
            accumulator._resize(size)

    def add(self, values: Values, factors: Values, bins: Vector | None) -> None:
        self._has_floats |= any(
            not isinstance(x, Decimals) and x.dtype.kind == "f" for x in (values, factors)
        )
        value_places, factor_places = (
            x.places if isinstance(x, Decimals) else self._places for x in (values, factors)
        )

        def add_pieces(of_values: _Pieces, of_factors: _Pieces, rows: Vector | slice) -> None:
            for value_shift, value_piece in of_values.items():
                for factor_shift, factor_piece in of_factors.items():
                    key = (value_shift, value_places, factor_shift, factor_places)
                    if key not in self._waiting:
                        self._waiting[key] = samebits.Accumulator(
                            self._size, dtype="float64", reduce="var", device=self._device
                        )
                    index = None if bins is None else bins[rows]
                    self._waiting[key]._add_products(value_piece[rows], factor_piece[rows], index)

        pieces = _pieces_of(values), _pieces_of(factors)
        if len(pieces[0]) == len(pieces[1]) == 1:
            add_pieces(*pieces, slice(None))
            return
        # An infinity times the pieces of a number would be NaN, so it meets the number whole.
        whole_values, whole_factors = map(_nearly, pieces)
        finite = np.isfinite(whole_values) & np.isfinite(whole_factors)
        add_pieces(*pieces, finite)
        add_pieces({0: whole_values}, {0: whole_factors}, ~finite)

    def _settle(self) -> None:
        while self._waiting:
            (value_shift, value_places, shift, places), accumulator = self._waiting.popitem()
            (factors, factor_specials), (products, specials) = unrounded_products(accumulator)
            if value_shift == 0:
                self._factors.take(
                    _Sums(factors << shift, factor_specials, FLOAT_UNIT_BITS, places).shortened()
                )
            products = products << value_shift + shift
            self._products.take(
                _Sums(products, specials, 2 * FLOAT_UNIT_BITS, value_places + places).shortened()
            )

    def merge(self, other: "ProductTotals", bins: Vector) -> None:
        other._settle()
        self._factors.take(other._factors, bins)
        self._products.take(other._products, bins)
        self._has_floats |= other._has_floats

    def result(self, reduction: Reduction, counts: list[int], ddof: int, dtype: str | None) -> list[Value]:
        self._settle()
        factor_unit, unit = self._factors.denominator, self._products.denominator
        is_exact = not (self._has_floats or dtype)

        def finish(count: int, factors: int, factor_special: float, products: int, special: float) -> Value:
            if reduction.is_spread:
                if special or factor_special or count <= ddof:
                    return math.nan
                spread = count * products * factor_unit**2 - factors**2 * unit
                divisor = count * (count - ddof) * unit * factor_unit**2
                return (rounded_root if reduction.takes_root else rounded_once)(
                    spread, divisor, dtype or "float64"
                )
            if not reduction.is_quotient:
                if is_exact:
                    return Decimal(f"{products}e-{self._products.places}")
                return special or rounded_once(products, unit, dtype or "float64")
            if factor_special or factors == 0:
                return math.nan
            sign = -1 if factors < 0 else 1
            return sign * special or rounded_once(
                sign * products * factor_unit, sign * factors * unit, dtype or "float64"
            )

        columns = [
            each
            for sums in (self._factors, self._products)
            for each in (sums.integers, sums.specials.tolist())
        ]
        return [finish(*row) for row in zip(counts, *columns, strict=True)]

    def state(self) -> dict[str, Any]:
        self._settle()
        return {
            "factors": self._factors.state(),
            "products": self._products.state(),
            "floats": self._has_floats,
        }

    def load(self, state: dict[str, Any]) -> None:
        self._factors = _Sums.restore(state["factors"], self._size)
        self._products = _Sums.restore(state["products"], self._size)
        self._has_floats = bool(state["floats"])
