"""The arithmetic of cells for compilers that take no C++. It follows exact_words.hpp and fixed_word.hpp.

Triton and Numba both compile these functions, so they use operators alone, on int64 values whose sums never
overflow. In place of a branch, `x >> 63` is all ones where x is negative.
"""

from typing import Any

# An int64, or in Triton a block of them. Annotations are strings, which Triton does not try to compile.
Word = Any


def take_apart(bits: "Word", fraction_bits: "int", exponent_bits: "int") -> "tuple[Word, Word, Word, Word]":
    """Of a float's sign-extended bits: mantissa, position, sign (0 or -1), and a special value's flag."""
    field = (bits >> fraction_bits) & ((1 << exponent_bits) - 1)
    fraction = bits & ((1 << fraction_bits) - 1)
    sign = bits >> 63
    normal = -field >> 63
    finite = (field - ((1 << exponent_bits) - 1)) >> 63
    nan = -fraction >> 63
    # 1 for NaN, 2 for +infinity and 4 for -infinity.
    flag = ~finite & ((nan & 1) | (~nan & (2 - 2 * sign)))
    return finite & (fraction | (normal & (1 << fraction_bits))), finite & (field + normal), sign, flag


def shifted_to_nearest(magnitude: "Word", shift: "Word") -> "Word":
    """A magnitude below 2**53 over 2**shift, with ties to even."""
    shift = shift + ((54 - shift) & ((54 - shift) >> 63))
    halves = (magnitude << 1) >> shift
    inexact = ((halves << shift) - (magnitude << 1)) >> 63
    return (halves + ((inexact | (halves >> 1)) & 1)) >> 1


def fixed_term(
    bits: "Word", fraction_bits: "int", exponent_bits: "int", exponent: "Word"
) -> "tuple[Word, Word]":
    """What to add to a fixed cell's word, and 1 if its lowest bit must be set instead."""
    mantissa, position, sign, flag = take_apart(bits, fraction_bits, exponent_bits)
    drop = exponent + (50 + (1 << (exponent_bits - 1))) - position
    bad = (drop | -flag) >> 63
    units = ~bad & shifted_to_nearest(mantissa << (52 - fraction_bits), ~bad & drop)
    return ((units ^ sign) - sign) << 1, bad & 1


def exact_term(bits: "Word", fraction_bits: "int", exponent_bits: "int") -> "tuple[Word, Word, Word, Word]":
    """The number of a word, the unsigned digit to add to it, the rest for the next word, and flags."""
    mantissa, position, sign, flag = take_apart(bits, fraction_bits, exponent_bits)
    signed = (mantissa ^ sign) - sign
    shift = (position + 32) & 63
    return (position + 32) >> 6, signed << shift, (signed >> 1) >> (63 - shift), flag


def carried(old: "Word", digit: "Word", rest: "Word") -> "tuple[Word, Word]":
    """The next word's digit and rest, after `digit` went into a word that held `old`."""
    amount = rest + (old > (digit ^ ((1 << 63) - 1)))
    return amount, amount >> 63


def with_header_raised(first: "Word", flags: "Word", carries: "Word") -> "Word":
    """An exact cell's first word, with more flags or with more carries out of its last word."""
    header = (first << 32) >> 32
    has_flags = -(header & 1)
    total = (~has_flags & (header >> 1)) + carries
    overflowed = ((total + (1 << 30)) | ((1 << 30) - 1 - total)) >> 63
    flags = flags | (has_flags & (header >> 1)) | (overflowed & 8)
    flagged = -flags >> 63
    raised = (flagged & ((flags << 1) | 1)) | (~flagged & (total << 1))
    return first ^ ((header ^ raised) & ((1 << 32) - 1))


def wraps(old: "Word", amount: "Word") -> "Word":
    """1 if adding `amount` to a fixed cell's word that held `old` wrapped around, and otherwise 0."""
    return carried(old, amount, amount >> 63)[0] & 1


def bad_mark(index: "Word") -> "Word":
    """What notes a bad index, by an unsigned maximum. It is the index, but never 0, which means none."""
    return index + (index == 0)


FUNCTIONS = (
    take_apart,
    shifted_to_nearest,
    fixed_term,
    exact_term,
    carried,
    with_header_raised,
    wraps,
    bad_mark,
)
