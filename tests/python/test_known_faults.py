"""Small inputs that other libraries have been reported to get wrong."""

import os
import subprocess
import sys

import numpy as np
import pytest
from ml_dtypes import bfloat16
from oracle import assert_same_bits

import samebits

LARGEST = np.finfo(np.float64).max
SPREAD_OUT = np.insert(np.zeros(60_000), [0, 20_000, 40_000, 60_000], [2.0**53, 1, 1, -(2.0**53)])
SUMS = {
    "order32": (np.float32([16777216, 1, 1]), np.float32(16777218)),
    "order64": (np.array([0.1, 0.2, 0.3]), 0.6),
    "different tiles": (SPREAD_OUT, 2.0),
    "cancellation": (np.array([1e100, 3, -1e100]), 3.0),
    "sign": (np.float32([1e8, 3, -1e8, -2]), np.float32(1)),
    "rounded twice": (np.float32([1, 2**-24, 2**-80]), np.float32(1 + 2**-23)),
    "tie down": (np.float32([1, 2**-24]), np.float32(1)),
    "tie up": (np.float32([1 + 2**-23, 2**-24]), np.float32(1 + 2**-22)),
    "overflow on the way": (np.array([LARGEST, LARGEST, -LARGEST]), LARGEST),
    "subnormals": (np.float32([2**-149, 2**-149]), np.float32(2**-148)),
    "saturation": (np.ones(4096, np.float16), np.float16(4096)),
    "int32 wrap": (np.int32([1_500_000_000] * 2), 3_000_000_000),
    "int64 wrap on the way": (np.array([2**62, 2**62, -(2**62)]), 2**62),
}


def test_sums_are_exact(backend, strategy):
    for values, total in SUMS.values():
        assert_same_bits(backend.sum(values), total)
        assert_same_bits(backend.scatter(values, np.ones(len(values), np.int32))[1], total)


def test_a_bfloat16_mean_does_not_saturate(backend, strategy):
    assert_same_bits(backend.mean(np.array([0] * 511 + [512], bfloat16)), bfloat16(1))


def test_one_bin_does_not_leak_into_the_next(backend, strategy):
    for first in 2.0**60, np.nan:
        sums, _ = backend.histogram(np.array([0.5, 2]), [0, 1, 4], weights=np.array([first, 3]))
        assert_same_bits(sums, [first, 3])


def test_the_old_value_counts(backend, strategy):
    out = backend.scatter(np.ones(4, "f4"), np.zeros(4, int), out=np.float32([16777216]), accumulate=True)
    assert out.tolist() == [16777220]


def test_an_integer_total_never_wraps(backend, strategy):
    big = np.array([2**62, 2**62])
    for call in (
        lambda: backend.sum(big),
        lambda: backend.add_sum(big, big),
        lambda: backend.scatter(big, np.array([0, 0]), 1, on_bad_index="drop"),
        lambda: backend.bincount(np.uint8([0, 0]), big, 256),
        lambda: backend.histogram(big, 1, (0, 2.0**63), weights=big),
        lambda: backend.group_by(big, big),
    ):
        with pytest.raises(OverflowError):
            call()


def test_nan_stays_in_its_bin(backend, strategy):
    values, keys = np.array([np.nan, 6, np.nan]), np.array([0, 1, 1])
    assert_same_bits(backend.scatter(values, keys, reduce="max"), [np.nan, np.nan])
    assert_same_bits(backend.scatter(values, keys, reduce="max", skip_nan=True), [-np.inf, 6])


def test_a_value_on_an_edge_goes_right(backend, strategy):
    assert backend.histogram(np.array([49, 98]), 2, (0, 98))[0].tolist() == [0, 2]


def test_a_bad_index_is_named_or_dropped(backend, strategy):
    values, index, out = np.ones(4), np.int32([1, -2, 1, 3]), backend.put(np.full(3, 7.0))
    with pytest.raises(IndexError, match=r"index\[1\] is -2"):
        samebits.scatter(backend.put(values), backend.put(index), out=out)
    assert backend.get(out).tolist() == [7, 7, 7]
    assert backend.scatter(values, index, 3, reduce="count", on_bad_index="drop").tolist() == [0, 2, 0]


def test_an_absurd_size_is_a_quick_error(backend):
    with pytest.raises(ValueError, match="limit"):
        backend.bincount(np.array([2**63 - 1]))


def test_empty_input_and_empty_bins(backend, strategy):
    assert_same_bits(samebits.bincount([], minlength=4), [0, 0, 0, 0])
    values, keys = np.array([-4.0, -6.0]), np.array([0, 0])
    for reduce, expected in ("max", [-4, -np.inf]), ("argmax", [0, -1]), ("mean", [-5, np.nan]):
        assert_same_bits(backend.scatter(values, keys, 2, reduce=reduce), expected)


def test_equal_maxima_give_the_first(backend, strategy):
    assert backend.argmax(np.array([5, 9, 9, 2])) == 1


@pytest.mark.cuda
def test_a_count_passes_two_to_the_32():
    cupy = pytest.importorskip("cupy")
    assert samebits.bincount(cupy.ones(2**32 + 3, cupy.uint8)).tolist() == [0, 2**32 + 3]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_sum():
    program = """
import os, numpy, samebits
samebits.set_num_threads(4)
x = numpy.ones(1 << 22)
assert samebits.sum(x) == 1 << 22
if os.fork() == 0:
    os._exit(int(samebits.sum(x) != 1 << 22))
raise SystemExit(os.wait()[1] != 0)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True, timeout=120)


def test_wide_integers_are_binned_as_integers(backend):
    base = 17 * 10**17
    assert backend.histogram(np.array([2**53 + 1]), 2, (0, 2**53))[0].tolist() == [0, 0]
    x = np.array([base + 1023, base + 1024])
    for bins in (2, (base, base + 2048)), (np.float64([base, base + 1024, base + 2048]),):
        assert backend.histogram(x, *bins)[0].tolist() == [1, 1]
    assert backend.histogram2d(x, x, 2, [(base, base + 2048)] * 2)[0].tolist() == [[1, 0], [0, 1]]
    totals = samebits.Histogram(np.float64([base, base + 1024, base + 2048]), device=backend.device)
    totals.fill(x)
    assert totals.to("cpu").result().tolist() == [1, 1]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_a_range_of_wide_integers_loses_none_of_them(dtype):
    x = dtype(17 * 10**17) + np.array([129, 5000, 20_095], dtype)
    for arguments in (4,), (4, (int(x[0]), int(x[2]))), (4, (x[0], x[2])), ("sturges",):
        counts, edges = samebits.histogram(x, *arguments)
        assert counts.sum() == 3 and int(edges[0]) <= int(x[0]) and int(x[2]) <= int(edges[-1])
    assert samebits.histogram2d(x, [0.5, 1, 2], 4)[0].sum() == 3


def test_an_index_is_checked_even_if_its_rows_are_empty(backend):
    with pytest.raises(IndexError, match=r"index\[1\] is 99"):
        backend.scatter(np.ones((2, 0)), np.array([0, 99]), 3)
    with pytest.raises(IndexError, match=r"index\[1\] is 99"):
        samebits.Accumulator((3, 0), dtype="f8", device=backend.device).add(np.ones((2, 0)), [0, 99])


def test_keys_of_text_are_told_what_will_do():
    for call in lambda: samebits.group_by(["a", "b"]), lambda: samebits.scatter([1, 2], ["a", "b"]):
        with pytest.raises(TypeError, match=r"(integers|times); number them first, as numpy\.unique"):
            call()
