"""Cells themselves. test_cell_kernels.py has what adds to them."""

import gc
import pickle

import numpy as np
import pytest
from backends import Backend
from cell_writers import by_cpp, by_cupy
from oracle import assert_same_bits

import samebits


def filled(device, unit=None):
    """The totals are 1 + 2**-30, 0 and -3."""
    cells = samebits.Cells(3, dtype="float32", device=device, unit=unit)
    (by_cpp if device == "cpu" else by_cupy)(cells, np.array([0, 2, 0]), np.float32([1, -3, 2**-30]), 32)
    return cells


@pytest.mark.parametrize(
    ("dtype", "unit", "cell_bytes"),
    [("float16", None, 16), ("bfloat16", None, 40), (np.float32, None, 40), (float, None, 272), ("f8", 4, 8)],
)
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 1, 3, 1, 2)])
def test_new_cells_are_empty_and_describe_themselves(backend, shape, dtype, unit, cell_bytes):
    cells = samebits.Cells(shape, dtype=dtype, device=backend.device, unit=unit)
    assert (cells.shape, cells.dtype, cells.unit) == (shape, np.dtype(dtype), unit)
    assert cells.device.startswith(backend.device) and cells.nbytes == cell_bytes * np.prod(shape)
    assert_same_bits(backend.get(cells.result()), np.zeros(shape, dtype))


@pytest.mark.parametrize("unit", [None, 2**-32])
def test_a_result_is_rounded_once_and_leaves_the_cells_unless_it_clears(backend, unit):
    cells = filled(backend.device, unit)
    assert_same_bits(backend.get(cells.result()), np.float32([1, 0, -3]))
    assert_same_bits(backend.get(cells.result(dtype="float64", clear=True)), np.array([1 + 2**-30, 0, -3]))
    assert not backend.get(cells.result()).any()
    cells = filled(backend.device, unit)
    cells.clear()
    assert not backend.get(cells.result()).any()


def test_a_result_goes_into_any_librarys_array(library):
    out = library.put(np.full(3, 7.0))
    if library.name == "jax":
        with pytest.raises(ValueError, match="read-only"):
            filled(library.device).result(out=out)
    else:
        assert filled(library.device).result(out=out) is out
        assert_same_bits(library.get(out), np.array([1 + 2**-30, 0, -3]))


def test_raw_takes_an_offset_as_a_pointer_does():
    cells = samebits.Cells((2, 3), dtype="float32", unit=1)
    # A fixed cell's word is twice its total.
    np.asarray(cells.raw + 1 + np.int64(3))[:] = 2
    assert cells.result().tolist() == [[0, 0, 0], [0, 1, 1]]
    with pytest.raises(IndexError, match="the offset is 7, but there are 6 cells"):
        cells.raw + 7


def test_raw_keeps_the_memory_alive():
    words = np.asarray(samebits.Cells(1 << 20, dtype="float32").raw)
    gc.collect()
    others = [np.ones(5 << 20, np.int64) for _ in range(2)]
    assert words.shape == (1 << 20, 5) and not words.any() and others[0].all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dtype": "int32"}, TypeError, "cells hold float16, bfloat16, float32 or float64, not int32"),
        ({"unit": 0.001}, ValueError, "must be a power of two"),
        ({"unit": -32}, ValueError, r"such as 2\*\*-32"),
        ({"unit": float("nan")}, ValueError, "must be a power of two"),
        ({"unit": "1"}, TypeError, "must be a number"),
        ({"unit": 2**-179}, ValueError, r"for float32 it must be from 2\^-178 to 2\^127"),
        ({"shape": -1}, ValueError, "shape"),
        ({"shape": (2**30, 2**30)}, ValueError, r"2\^40"),
        ({"device": "gpu"}, ValueError, "device is 'gpu'"),
        ({"on_bad_index": "wrap"}, ValueError, "on_bad_index"),
    ],
)
def test_a_bad_argument_is_named(options, error, message):
    with pytest.raises(error, match=message):
        samebits.Cells(**{"shape": 3, "dtype": "float32"} | options)


def test_a_refused_call_leaves_the_cells_alone():
    cells = filled("cpu")
    with pytest.raises(ValueError, match=r"out has shape \(2,\)"):
        cells.result(out=np.zeros(2), clear=True)
    with pytest.raises(TypeError, match="round to floats"):
        cells.result(dtype=int, clear=True)
    with pytest.raises(ValueError, match="both given"):
        cells.result(dtype="f4", out=np.zeros(3), clear=True)
    with pytest.raises(TypeError, match="cannot be copied or pickled"):
        pickle.dumps(cells)
    assert cells.result().tolist() == [1, 0, -3]


@pytest.mark.cuda
def test_result_and_clear_wait_for_a_kernel_on_another_stream():
    gpu = Backend("torch", "cuda")
    torch, cells = gpu.module, samebits.Cells(2, dtype="float32", device="cuda", unit=1)
    words = torch.as_tensor(cells.raw, device="cuda")

    def add_three_slowly():
        torch.cuda._sleep(10**8)
        words.add_(2 * 3)

    with torch.cuda.stream(torch.cuda.Stream()):
        add_three_slowly()
        assert cells.result().to_host().tolist() == [3, 3]
        add_three_slowly()
        cells.clear()
        add_three_slowly()
        assert cells.result(out=torch.empty(2, device="cuda")).tolist() == [3, 3]


@pytest.mark.cuda
def test_a_step_with_out_is_captured_in_a_graph():
    torch = Backend("torch", "cuda").module
    cells = samebits.Cells(2, dtype="float32", device="cuda", unit=1)
    words, out = torch.as_tensor(cells.raw, device="cuda"), torch.empty(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        words.add_(2 * 5)
        cells.result(out=out, clear=True)
    graph.replay()
    graph.replay()
    assert out.tolist() == [5, 5]
