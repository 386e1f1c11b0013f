"""Arrays of NumPy, PyTorch, CuPy and JAX go in without a copy, and the same kind comes out."""

import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import oracle
import pytest
from backends import Backend
from generators import hard_values
from oracle import TYPES, assert_same_bits

import samebits

X, KEYS = np.float32([1e8, 3, -1e8, 5]), np.int32([0, 0, 0, 2])


def test_every_function_returns_the_callers_kind(library):
    assert library.sum(X) == 8
    assert library.mean(X.reshape(2, 2), 0).tolist() == [0, 4]
    assert (library.min(X), library.max(X), library.argmin(X), library.argmax(X)) == (-1e8, 1e8, 2, 0)
    assert library.add_sum(X, X) == 16
    assert library.scatter(X, KEYS).tolist() == [3, 0, 5]
    assert library.scatter(X[:0], KEYS[:0]).tolist() == []
    assert library.bincount(KEYS).tolist() == library.bincount(KEYS.astype(np.uint8)).tolist() == [3, 0, 1]
    assert [part.tolist() for part in library.group_by(KEYS, X)] == [[0, 2], [3, 5]]
    for bins in 2, [0, 0.5, 2], np.float32([0, 1, 2]):
        sums, edges = library.histogram(KEYS, bins, weights=X)
        assert sums.tolist() == [3, 5]
        assert_same_bits(edges, np.histogram_bin_edges(KEYS, bins))
    assert library.histogram2d(KEYS, X, 2)[0].tolist() == [[1, 2], [0, 1]]
    assert library.histogramdd(X.reshape(2, 2), (2, 1))[0].tolist() == [[1], [1]]


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_type_goes_in_and_comes_out(library, dtype):
    x = hard_values(np.random.default_rng(0), dtype, (4, 3))
    result = library.scatter(x, KEYS, reduce="max", dtype=dtype)
    assert_same_bits(result, oracle.scatter(x, KEYS, 3, "max"))


def test_views_give_what_a_copy_gives(library):
    if library.name == "jax":
        pytest.skip("JAX has no views")
    x = hard_values(np.random.default_rng(3), np.dtype("f4"), (4, 4))
    views = [
        lambda a, _: a.T,
        lambda a, _: a[:, 1::2],
        lambda a, module: module.broadcast_to(a[1], (4, 4)),
        *([] if library.name == "torch" else [lambda a, _: a[::-1, ::-1]]),
    ]
    for view in views:
        result = samebits.scatter(view(library.put(x), library.module), library.put(KEYS))
        assert_same_bits(library.get(result), oracle.scatter(view(x, np), KEYS, 3))


def test_out_may_be_a_strided_view(library):
    table = library.put(np.ones((3, 2), "f4"))
    if library.name == "jax":
        with pytest.raises(ValueError, match="read-only"):
            samebits.scatter(library.put(X), library.put(KEYS), out=table[:, 1])
    else:
        samebits.scatter(library.put(X), library.put(KEYS), out=table[:, 1], accumulate=True)
        assert library.get(table).tolist() == [[1, 4], [1, 1], [1, 6]]


def test_complex_numbers_have_no_maximum(library):
    with pytest.raises(TypeError, match="complex64"):
        library.max(X.astype(np.complex64))


def test_a_list_or_numpy_index_joins_host_arrays_only(library):
    if library.device == "cpu":
        assert library.get(samebits.scatter(library.put(X), KEYS.tolist())).tolist() == [3, 0, 5]
        assert library.get(samebits.bincount(KEYS, library.put(X))).tolist() == [3, 0, 5]
    else:
        with pytest.raises(ValueError, match="index is on cpu, but values is on cuda:0"):
            samebits.scatter(library.put(X), KEYS)


def test_unaligned_swapped_and_read_only_numpy_arrays():
    packed = np.zeros(4, [("tag", "u1"), ("x", "f4")])
    packed["x"] = X
    for x in packed["x"], X.astype(X.dtype.newbyteorder()), np.frombuffer(X.tobytes(), "f4"), memoryview(X):
        assert_same_bits(samebits.scatter(x, KEYS), np.float32([3, 0, 5]))


def test_a_strided_input_is_not_copied():
    x = np.ones(1 << 22)[::2]
    tracemalloc.start()
    try:
        assert samebits.sum(x) == samebits.histogram(x, 1)[0][0] == 1 << 21
        assert tracemalloc.get_traced_memory()[1] < x.nbytes // 10
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("versioned", [False, True])
def test_any_dlpack_producer_is_read(backend, versioned):
    array = backend.put(X)

    class Producer:
        def __dlpack_device__(self):
            return array.__dlpack_device__()

        def __dlpack__(self, stream=None, **options):
            if options and not versioned:
                raise TypeError("unknown option")
            return array.__dlpack__(stream=stream, **options)

    references = sys.getrefcount(array)
    assert backend.get(samebits.sum(Producer())) == 8
    assert sys.getrefcount(array) == references


def test_masked_entries_are_refused():
    masked = np.ma.array(X, mask=[0, 1, 0, 0])
    for call in (
        lambda: samebits.sum(masked),
        lambda: samebits.sum([masked, masked]),
        lambda: samebits.sum([1.0, np.ma.masked]),
        lambda: samebits.histogram(masked),
        lambda: samebits.histogram2d(X, masked),
        lambda: samebits.bincount(KEYS, masked),
    ):
        with pytest.raises(ValueError, match="masked or null"):
            call()
    assert samebits.sum(np.ma.array(X, mask=False)) == 8


def test_pandas_columns_work_unless_they_have_nulls():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"x": X, "key": pandas.array(KEYS, "Int32")}, index=[9, 8, 7, 6])
    assert samebits.scatter(table["x"], table["key"]).tolist() == [3, 0, 5]
    assert samebits.histogramdd(table[["x", "x"]], 1)[0].tolist() == [[4]]
    assert np.isnan(samebits.sum(pandas.Series([1.0, np.nan])))

    class Subclass(pandas.Series):
        pass

    for dtype in "Int64", "Float64", "category":
        column = pandas.Series([1, None], dtype=dtype)
        for x in column, column.array, column.to_frame(), Subclass(column):
            with pytest.raises(ValueError, match="1 masked or null entry"):
                samebits.sum(x)


def test_arrow_columns_work_unless_they_have_nulls():
    arrow = pytest.importorskip("pyarrow")
    chunked = arrow.chunked_array([X[:1], X[1:]])
    assert samebits.scatter(chunked, arrow.array([7, *KEYS.tolist()])[1:]).tolist() == [3, 0, 5]
    column = arrow.array([1, None])
    encoded = arrow.DictionaryArray.from_arrays([0, 1], column)
    runs = arrow.RunEndEncodedArray.from_arrays([2, 3], column)
    wrapped = [arrow.chunked_array([column]), arrow.chunked_array([encoded]), arrow.table({"x": encoded})]
    for x in column, arrow.table({"x": column}), encoded, runs, *wrapped:
        with pytest.raises(ValueError, match="1 masked or null entry"):
            samebits.sum(x)
    assert samebits.sum(encoded[:1]) == 1


def test_a_frame_of_nullable_columns_works_if_it_has_no_nulls():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [2**60, 1], "b": [1, 2]}, dtype="Int64")
    assert samebits.sum(frame, 0).tolist() == [2**60 + 1, 3]
    assert samebits.sum(pandas.DataFrame({"a": [0.5, 1], "b": [1, 2]}).convert_dtypes()) == 4.5


def test_pytorchs_lazy_negation_is_honoured(device):
    torch = Backend("torch", device).module
    negated = torch.tensor([1 + 2j, 3 + 4j], device=device).conj().imag
    assert negated.is_neg()
    assert samebits.sum(negated).item() == -6
    with pytest.raises(ValueError, match="negated"):
        samebits.add_sum(negated, negated, out=negated)


def test_a_gradient_is_never_lost_in_silence(device):
    torch = Backend("torch", device).module
    x = torch.nn.Parameter(torch.tensor([1.0, 2.0], device=device))
    with pytest.raises(ValueError, match="x requires grad"):
        samebits.sum(x)
    with torch.no_grad():
        assert samebits.sum(x).item() == 3
    assert samebits.argmax(x).item() == 1
    assert samebits.histogram(x, 2)[0].tolist() == [1, 1]

    factor = torch.ones(2, device=device)
    product = (x * factor).sum()
    samebits.add_sum(factor, factor, out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_tensors_without_plain_memory_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match="sparse"):
        samebits.sum(torch.eye(2).to_sparse())
    with pytest.raises(ValueError, match="on meta"):
        samebits.sum(torch.ones(2, device="meta"))


def test_jax_without_x64_rounds_once_and_never_wraps(device):
    library = Backend("jax", device)
    with library.module.enable_x64(False):
        assert_same_bits(library.sum(np.int32([1, 2])), np.int32(3))
        assert_same_bits(library.mean(np.int32([1, 2])), np.float32(1.5))
        with pytest.raises(OverflowError, match="int32"):
            library.sum(np.int32([1_500_000_000] * 2))
        assert_same_bits(library.sum(np.int32([1_500_000_000] * 2), dtype="int64"), 3_000_000_000)
    with library.module.enable_x64(True):
        assert_same_bits(library.sum(np.int32([1, 2])), np.int64(3))


def test_jax_tracing_gets_advice_that_works():
    library = Backend("jax", "cpu")
    jax, x = library.module, library.put(X)
    with pytest.raises(TypeError, match="pure_callback"):
        jax.jit(samebits.sum)(x)
    assert jax.jit(lambda x: jax.pure_callback(samebits.sum, jax.ShapeDtypeStruct((), x.dtype), x))(x) == 8


def test_other_threads_run_during_a_call():
    x, ticks, done = np.broadcast_to(np.float16(1), 1 << 24), [], threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(None)

    # With so long an interval, the other thread runs only if a call lets go of the GIL.
    interval, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(1000)
    try:
        thread.start()
        before = len(ticks)
        assert any(samebits.sum(x, dtype="f4") and len(ticks) > before for _ in range(200))
    finally:
        sys.setswitchinterval(interval)
        done.set()
        thread.join()


@pytest.mark.parametrize("_", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_host_calls_load_no_framework_and_no_cuda_driver(_):
    program = """
import pathlib, sys, samebits
assert samebits.histogram([1, 2], 2)[0].sum() == samebits.sum([1, 1])
heavy = {"torch", "jax", "dask", "cupy", "pandas", "pyarrow", "ml_dtypes", "matplotlib", "rich"}
loaded = heavy & set(sys.modules)
assert not loaded, loaded
maps = pathlib.Path("/proc/self/maps")
assert not maps.exists() or "libcuda.so" not in maps.read_text()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
