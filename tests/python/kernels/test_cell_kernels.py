"""C++, CuPy, Numba and Triton add to Cells. Each must give the oracle's result, and the C++ cell's bits."""

import functools
import importlib
import math
import os
import re
import runpy
import subprocess
import sys
import traceback
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import oracle
import pytest
from backends import Backend
from cell_writers import by_cpp, by_cupy, by_numba, by_triton, cupy_kernel, numba_kernel
from oracle import assert_same_bits

import samebits

# Triton decides when it is imported whether it interprets, so that takes a process of its own.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
ON_GPU = pytest.mark.cuda
TRITON_DEVICE = "cpu" if INTERPRETED else pytest.param("cuda", marks=ON_GPU)
WRITERS = [
    pytest.param(write, device, marks=[ON_GPU] if device == "cuda" else [], id=f"{write.__name__}-{device}")
    for write, device in (
        [(by_triton, "cpu")]
        if INTERPRETED
        else [(by_cpp, "cpu"), (by_numba, "cpu"), (by_cupy, "cuda"), (by_numba, "cuda"), (by_triton, "cuda")]
    )
]
KINDS = [
    *((dtype.name, None) for dtype in oracle.FLOATS),
    ("float16", 2.0**-20),
    ("bfloat16", 2.0),
    ("float32", 2.0**-32),
    ("float32", 2.0**-148),
    ("float64", 2.0**-32),
]
EXAMPLES = Path(__file__).parents[3] / "examples" / "atomics"


def fixed_total(terms, unit, dtype):
    if not all(map(math.isfinite, terms)):
        return math.nan
    units = [round(Fraction(term) / Fraction(unit)) for term in terms]
    if any(abs(number) >= 2**53 for number in [*units, sum(units)]):
        return math.nan
    return oracle.round_once(sum(units) * Fraction(unit), dtype)


def totals(groups, unit, dtype):
    if unit is None:
        return np.array(
            [oracle.reduce_bin("sum", list(enumerate(terms)), dtype, dtype) for terms in groups], dtype
        )
    return np.array([fixed_total(terms, unit, dtype) for terms in groups], dtype)


@functools.cache
def hard_job(name, unit):
    """Keys, values and the expected results, with a cell for each kind of difficulty."""
    dtype, random = np.dtype(name), np.random.default_rng(1)
    info, step = ml_dtypes.finfo(dtype), unit or 1.0
    largest, least = float(info.max), float(info.smallest_subnormal)
    with np.errstate(over="ignore", invalid="ignore"):
        any_bits = random.integers(0, 256, 300 * dtype.itemsize, np.uint8).view(dtype).astype(np.float64)
        finite = any_bits[np.isfinite(any_bits)]
        groups = [
            [1.0],
            [],
            [-0.0],
            [least, least, -3 * least],
            [*finite, *-finite, least],
            # These carry out of an exact float32's last word, and the second comes back.
            [-largest] * 2200,
            [largest] * 2200 + [-largest] * 2200 + [3.0],
            [1.0, math.inf, math.inf],
            [-math.inf] * 40,
            [math.inf, -math.inf],
            [-1.0, math.nan] * 40,
            *([step * half / 2] for half in range(-7, 8)),
            *([sign * step * 2**52] * count for sign in (1, -1) for count in (1, 2, 1024, 2048, 4096)),
            [step * (2**53 - 1)],
            [step * 2**53, -step * 2**52],
            *([term] for term in finite[:50]),
            *(step * 2.0**scale * random.normal(size=60) for scale in range(-4, 56, 4)),
        ]
        groups = [np.array(terms, np.float64).astype(dtype) for terms in groups]
    index = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return (
        index,
        np.concatenate(groups),
        totals([oracle.python_numbers(terms) for terms in groups], unit, dtype),
    )


def words_of(cells):
    return (
        np.asarray(cells.raw)
        if cells.device == "cpu"
        else pytest.importorskip("cupy").asarray(cells.raw).get()
    )


def result_of(cells):
    return Backend("numpy", cells.device.partition(":")[0]).get(cells.result())


@pytest.mark.parametrize(("name", "unit"), KINDS)
@pytest.mark.parametrize(("write", "device"), WRITERS)
def test_any_order_and_launch_gives_the_oracles_result_and_the_cpp_cells_bits(write, device, name, unit):
    index, values, expected = hard_job(name, unit)
    reference = samebits.Cells(len(expected), dtype=name, unit=unit)
    by_cpp(reference, index, values)
    shuffled = np.random.default_rng(2).permutation(len(index))
    # A block of 8 leaves most of Triton's threads with copies of its elements.
    for order, threads in [(shuffled, 8192)] if INTERPRETED else [(slice(None), 1024), (shuffled, 8)]:
        cells = samebits.Cells(len(expected), dtype=name, unit=unit, device=device)
        write(cells, index[order], values[order], threads)
        assert_same_bits(result_of(cells), expected)
        assert_same_bits(words_of(cells), words_of(reference))


@pytest.mark.parametrize(("write", "device"), [writer for writer in WRITERS if writer.values[1] == "cpu"])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_exact_total_that_outgrows_its_cell_is_nan(write, device, sign):
    cells = samebits.Cells(2, dtype="float32")
    # Bits 1 to 31 of the first word count the carries out of the last. Only cell 0 has no room for another.
    words_of(cells)[:, 0] = (
        np.array([2**30 - 1, 2**30 - 9] if sign > 0 else [-(2**30), 8 - 2**30]) * 2 % 2**32
    )
    write(cells, np.arange(2).repeat(4096), np.full(8192, sign * np.finfo(np.float32).max, np.float32), 8192)
    assert_same_bits(cells.result(), np.array([np.nan, sign * np.inf], np.float32))


@ON_GPU
@pytest.mark.parametrize(("name", "unit"), KINDS)
def test_a_cupy_kernel_reads_a_cells_value(name, unit):
    index, values, expected = hard_job(name, unit)
    cells = samebits.Cells(len(expected), dtype=name, unit=unit, device="cuda")
    by_cupy(cells, index, values, 256)
    read = Backend("cupy", "cuda").put(np.zeros(expected.nbytes, np.uint8))
    words = pytest.importorskip("cupy").asarray(cells.raw)
    cupy_kernel(cells, "read_values")((len(expected),), (1,), (words, read))
    assert_same_bits(read.get().view(name), expected)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_numba_rounds_a_float64_term_once_to_a_narrow_type(name):
    dtype, random = np.dtype(name), np.random.default_rng(3)
    info = ml_dtypes.finfo(dtype)
    halves = random.integers(-(2 ** (info.nmant + 2)), 2 ** (info.nmant + 2), 2000) + random.choice(
        [0, 2.0**-30], 2000
    )
    terms = np.ldexp(halves, random.integers(info.minexp - 2 * info.nmant - 4, info.maxexp, 2000))
    cells = samebits.Cells(len(terms), dtype=name)
    by_numba(cells, np.arange(len(terms)), terms, 1)
    assert_same_bits(
        cells.result(), np.array([oracle.round_once(term, dtype) + 0.0 for term in terms], dtype)
    )


def test_numba_takes_an_index_for_each_axis_and_leaves_out_a_bad_one():
    numba = pytest.importorskip("numba")
    from samebits.numba import atomic_add

    @numba.njit(parallel=True)
    def add(cells, rows):
        added = np.zeros((len(rows), 3))
        for i in numba.prange(len(rows)):
            added[i, 0] = atomic_add(cells, (rows[i], 1), 0.5)
            added[i, 1] = atomic_add(cells, (0, rows[i]), 2)
            added[i, 2] = atomic_add(cells, 3 * rows[i], True)
        return added

    cells = samebits.Cells((2, 3), dtype="float32", unit=0.5, on_bad_index="drop")
    added = add(cells.raw, np.tile(np.int32([1, 2, -1, 3]), 1000))
    assert added[:4].tolist() == [[1, 1, 1], [0, 1, 0], [0, 0, 0], [0, 0, 0]]
    assert cells.result().tolist() == [[0, 2000, 2000], [1000, 500, 0]]


@pytest.mark.parametrize("unit", [None, 1])
@pytest.mark.parametrize(
    ("write", "device"), [writer for writer in WRITERS if writer.values[0] in (by_numba, by_triton)]
)
def test_a_bad_index_makes_result_raise_until_the_cells_are_cleared(write, device, unit):
    cells = samebits.Cells(3, dtype="float32", unit=unit, device=device)
    out = Backend("numpy", device).put(np.full(3, 7.0))
    for bad in 3, -1:
        write(cells, np.array([0, bad, 2]), np.ones(3, np.float32), 32)
        for options in {"clear": True}, {"out": out}:
            with pytest.raises(IndexError, match=rf"the index {bad}, outside 0\.\.2"):
                cells.result(**options)
        cells.clear()
        assert not result_of(cells).any()
    assert Backend("numpy", device).get(out).tolist() == [7, 7, 7]
    none = samebits.Cells(0, dtype="float32", unit=unit, device=device)
    write(none, np.array([0]), np.ones(1, np.float32), 32)
    with pytest.raises(IndexError, match="there are no cells"):
        none.result()


@ON_GPU
def test_a_bad_index_in_a_cuda_graph_gives_nan_and_raises_later():
    torch = Backend("torch", "cuda").module
    from triton_kernels import add_block

    cells = samebits.Cells(2, dtype="float32", device="cuda")
    index, ones, out = torch.tensor([0, 1], device="cuda"), *torch.ones(2, 2, device="cuda")
    add_block[(1,)](cells.raw, index, ones, 2, 32)
    cells.clear()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add_block[(1,)](cells.raw, index, ones, 2, 32)
        cells.result(out=out, clear=True)
    graph.replay()
    assert out.tolist() == [1, 1]
    index[1] = 2
    graph.replay()
    assert out.isnan().all()
    with pytest.raises(IndexError, match="the index 2"):
        cells.result()


def add_along_rows(cells, row):
    cells += 3
    samebits.numba.atomic_add(cells + 3 * row, 1, 1.0)
    samebits.numba.atomic_add(cells, (0, row), 2.0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_GPU)])
def test_numba_takes_an_offset_and_names_the_axis_of_a_bad_index(device):
    numba = pytest.importorskip("numba")
    pytest.importorskip("samebits.numba")
    on_gpu = device == "cuda"
    add = (
        pytest.importorskip("numba.cuda").jit(add_along_rows)[1, 1] if on_gpu else numba.njit(add_along_rows)
    )
    cells = samebits.Cells((4, 3), dtype="float32", device=device)
    add(cells.raw + 3, 1)
    assert result_of(cells).tolist() == [[0, 0, 0], [0, 0, 0], [0, 2, 0], [0, 1, 0]]
    add(cells.raw, -1)
    with pytest.raises(IndexError, match=r"the index -1 of axis 1, outside 0\.\.2"):
        cells.result()


@pytest.mark.parametrize("unit", [None, 0.25])
@pytest.mark.parametrize("device", [TRITON_DEVICE])
def test_triton_takes_an_offset_an_order_and_a_scope(device, unit):
    pytest.importorskip("triton")
    from triton_kernels import add_along_rows

    cells = samebits.Cells((4, 2), dtype="float32", unit=unit, device=device)
    add_along_rows[(1,)](cells.raw + 2, 3)
    assert result_of(cells).tolist() == [[0, 0], [1, 1], [1, 1], [1, 1]]
    add_along_rows[(1,)](cells.raw + 4, 3)
    with pytest.raises(IndexError, match=r"the index 9, outside 0\.\.7"):
        cells.result()


@pytest.mark.parametrize(("option", "total"), [("reset_to_zero", 4), ("restore_value", 8)])
@pytest.mark.parametrize("device", [TRITON_DEVICE])
def test_tritons_autotune_leaves_no_trace_of_its_trials(device, option, total):
    triton = pytest.importorskip("triton")
    from triton_kernels import add_block

    def run_twice(kernel, quantiles):
        kernel()
        kernel()
        return [1.0] * len(quantiles)

    configs = [triton.Config({"block": block}) for block in (32, 64)]
    timing = {"do_bench": run_twice} if INTERPRETED else {}
    tuned = triton.autotune(configs, key=["count"], **{option: ["cells"]}, **timing)(add_block)
    put = Backend("torch", device).put
    cells = samebits.Cells(1, dtype="float32", device=device)
    arguments = cells.raw, put(np.zeros(4, int)), put(np.ones(4, np.float32)), 4
    add_block[(1,)](*arguments, 32)
    tuned[(1,)](*arguments)
    assert result_of(cells).tolist() == [total]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda raw: (np.zeros(3), 0, 1.0), "must be the `raw` of a samebits.Cells"),
        (lambda raw: (raw, 0.0, 1.0), "must be an integer"),
        (lambda raw: (raw, (0, 0), 1.0), "2 numbers, but must have one for each axis"),
        (lambda raw: (raw, 0, 1j), "must be a real number"),
    ],
)
def test_numba_names_a_bad_argument(arguments, message):
    numba = pytest.importorskip("numba")
    from samebits.numba import atomic_add

    with pytest.raises(numba.TypingError, match=message):
        numba.njit(lambda cells, index, value: atomic_add(cells, index, value))(
            *arguments(samebits.Cells(3, dtype="float32").raw)
        )


@ON_GPU
@pytest.mark.parametrize(("device", "kernel_device"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_numba_refuses_cells_on_the_other_device(device, kernel_device):
    kernel = numba_kernel(kernel_device)
    with pytest.raises(Exception, match="njit needs device='cpu'"):
        launch = kernel if kernel_device == "cpu" else kernel[1, 1]
        launch(samebits.Cells(1, dtype="float32", device=device).raw, np.zeros(1, int), np.ones(1))


@ON_GPU
def test_triton_refuses_cells_on_the_host():
    triton = pytest.importorskip("triton")
    from triton_kernels import add_in_every_shape

    inside = Backend("torch", "cuda").put(np.ones(2, np.int8))
    with pytest.raises(triton.CompilationError) as refusal:
        add_in_every_shape[(1,)](samebits.Cells((4, 8), dtype="float32").raw, inside)
    assert "needs Cells with device='cuda'" in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("unit", [None, 0.25])
@pytest.mark.parametrize("device", [TRITON_DEVICE])
def test_triton_broadcasts_index_value_and_mask(device, unit):
    pytest.importorskip("triton")
    from triton_kernels import add_in_every_shape

    inside = Backend("torch", device).put(np.ones(2, np.int8))
    cells = samebits.Cells((4, 8), dtype="float32", unit=unit, device=device, on_bad_index="drop")
    add_in_every_shape[(2,)](cells.raw, inside)
    expected = np.tile(2 * np.arange(8, dtype=np.float32), (4, 1))
    expected[2] = [32, 0, 8, 0, 0, 0, 0, 0]
    expected[3, 7] += 1
    assert_same_bits(result_of(cells), expected)
    assert inside.tolist() == [0, 0]


def test_tritons_interpreter_passes_these_tests():
    pytest.importorskip("torch")
    pytest.importorskip("triton")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        __file__,
        "-k",
        "triton and not interpreter",
        "-m",
        "not cuda",
    ]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout + run.stderr


@pytest.mark.parametrize("name", ["triton", "numba"])
def test_a_missing_library_is_named(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"samebits.{name}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {name}"):
        importlib.import_module(f"samebits.{name}")


@ON_GPU
@pytest.mark.parametrize("name", ["cupy", "triton", "numba"])
def test_the_example_repeats_with_cells_and_not_without(name, capsys, monkeypatch):
    pytest.importorskip(name)
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(EXAMPLES / f"{name}_kernel.py"), run_name="__main__")
    counts = dict(re.findall(r"(\w+): (\d)", capsys.readouterr().out))
    assert int(counts.pop("floats")) > 1
    assert counts == {"exact": "1", "fixed": "1"}
