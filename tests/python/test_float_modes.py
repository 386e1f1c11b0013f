"""Every public call gives the same bits whatever the caller's rounding mode and flush-to-zero setting."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import samebits

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the x86-64 control register")

MXCSR = 7  # Its place among the 32-bit words of fenv_t.
MODES = {"down": 0x2000, "up": 0x4000, "toward zero": 0x6000, "flush to zero": 0x8040}

TENTHS = np.arange(11) / 10
TINY = np.float32([0, 1e-45, 1e-40])
KEYS = np.array([0, 2, 2])
WIDE = [2**53 + 2, 2**53 + 4, 0.5]


@contextlib.contextmanager
def float_mode(bits):
    libm = ctypes.CDLL("libm.so.6")
    usual, changed = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    libm.fegetenv(changed)
    changed[MXCSR] |= bits
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(changed)
        assert changed[MXCSR] & bits == bits, "the caller's mode was not put back"
    finally:
        libm.fesetenv(usual)


def accumulate(reduce):
    totals = samebits.Accumulator(3, dtype=np.float32, reduce=reduce)
    totals.add(TINY, KEYS)
    return (totals + totals).result(), totals.to_bytes()


def exact_totals():
    totals = samebits.Accumulator(1, dtype=np.float32, reduce="var")
    totals.add(TINY)
    return totals.exact()


def fill():
    totals = samebits.Histogram(TINY)
    totals.fill(TINY, weights=TENTHS[1:4])
    return totals.result(dtype=np.float32), totals.squared_weights(), *totals.edges, totals.to_bytes()


def round_cells():
    cells = samebits.Cells(3, dtype=np.float64, unit=5e-324)
    np.asarray(cells.raw)[:, 0] = [2, -6, 2**53]
    return cells.result(), cells.result(dtype=np.float32)


CALLS = {
    "sum": lambda: (samebits.sum(TINY), samebits.sum(TENTHS, dtype="f4"), samebits.sum(WIDE)),
    "mean": lambda: (samebits.mean(TINY), samebits.mean(TENTHS[:10])),
    "var": lambda: (samebits.var(TINY, dtype="f8"), samebits.var(TENTHS, ddof=1)),
    "std": lambda: (samebits.std(TINY), samebits.std(TENTHS)),
    "norm": lambda: (samebits.norm(TINY), samebits.norm(TENTHS)),
    "dot": lambda: (samebits.dot(TINY, TENTHS[1:4]), samebits.mean(TENTHS, weights=TENTHS)),
    "min": lambda: samebits.min(TINY[1:], dtype="f8"),
    "max": lambda: samebits.max(TENTHS[:4], dtype="f4"),
    "argmin": lambda: samebits.argmin(TINY[::-1]),
    "argmax": lambda: samebits.argmax(TINY),
    "add_sum": lambda: (samebits.add_sum(TINY, TINY), samebits.add_sum(TENTHS, TENTHS[::-1] * 4)),
    "scatter": lambda: [samebits.scatter(TINY, KEYS, fill=fill) for fill in (0.1, TINY[2])],
    "bincount": lambda: samebits.bincount(KEYS, TINY),
    "group_by": lambda: samebits.group_by(KEYS, TINY, reduce="mean"),
    "histogram": lambda: (
        *samebits.histogram(TENTHS, 10),
        *samebits.histogram(TENTHS, 7, (0, 1), density=True),
        *samebits.histogram(TENTHS, "sturges"),
        *samebits.histogram(TINY, 4),
        *samebits.histogram(TINY, TINY),
    ),
    "histogram2d": lambda: samebits.histogram2d(TINY, TENTHS[1:4], 3, density=True),
    "histogramdd": lambda: samebits.histogramdd([TENTHS], 10, [(0, 1)], weights=TENTHS)[0],
    "Groups": lambda: samebits.scatter(TINY, samebits.Groups(KEYS)),
    "Accumulator": lambda: [part for reduce in ("sum", "mean", "max") for part in accumulate(reduce)],
    "ExactArray": lambda: str(exact_totals().sums.fractions()),
    "ExactTotals": lambda: [exact_totals().result(name, dtype="f4") for name in ("sum", "mean", "std")],
    "Histogram": fill,
    "Cells": round_cells,
}


def bits_of(result):
    return [np.asarray(part).tobytes() for part in (result if isinstance(result, tuple | list) else [result])]


def test_the_table_has_every_public_call():
    settings = {"__version__", "get_include", "get_num_threads", "set_num_threads", "set_scratch_limit"}
    assert set(samebits.__all__) - settings <= set(CALLS)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CALLS)
def test_a_call_ignores_the_float_mode(name, mode):
    usual = CALLS[name]()
    with float_mode(MODES[mode]):
        found = CALLS[name]()
    assert bits_of(found) == bits_of(usual)


@pytest.mark.parametrize("mode", MODES)
def test_histc_ignores_the_float_mode(mode):
    torch = pytest.importorskip("torch")
    inputs = [torch.from_numpy(TENTHS), torch.from_numpy(TINY)]
    usual = [samebits.torch.histc(x, 10) for x in inputs]
    with float_mode(MODES[mode]):
        found = [samebits.torch.histc(x, 10) for x in inputs]
    assert all(map(torch.equal, found, usual))
