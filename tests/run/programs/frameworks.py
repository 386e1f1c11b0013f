"""One racy scatter, as each library's users write it. `frameworks.py NAME` prints "right" if it is exact."""

import math
import sys

import numpy as np

LENGTH, BINS = 1 << 18, 64
random = np.random.default_rng(0)
terms = (random.standard_normal(LENGTH) * 2.0 ** random.integers(-8, 8, LENGTH)).astype(np.float32)
keys = random.integers(0, BINS, LENGTH).astype(np.int32)

KERNEL = """
extern "C" __global__ void scatter(const float* terms, const int* keys, float* totals) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&totals[keys[at]], terms[at]);
}
"""


def tensors():
    import torch

    return torch.from_numpy(terms).cuda(), torch.from_numpy(keys).cuda(), torch.zeros(BINS, device="cuda")


def triton_scatter():
    global tl
    import triton
    import triton.language as tl

    configs = [triton.Config({"BLOCK": block}) for block in (256, 1024)]

    @triton.autotune(configs, key=[], reset_to_zero=["totals"])
    @triton.jit
    def scatter(terms, keys, totals, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.atomic_add(totals + tl.load(keys + at), tl.load(terms + at))

    return scatter[lambda meta: (LENGTH // meta["BLOCK"],)]


def triton():
    arrays = tensors()
    triton_scatter()(*arrays)
    return arrays[2].cpu()


def triton_in_a_graph():
    import torch

    arrays, scatter, graph = tensors(), triton_scatter(), torch.cuda.CUDAGraph()
    scatter(*arrays)
    with torch.cuda.graph(graph):
        arrays[2].zero_()
        scatter(*arrays)
    graph.replay()
    return arrays[2].cpu()


def triton_under_the_profiler():
    import torch

    with torch.profiler.profile() as profile:
        totals = triton()
    assert any("scatter" in event.name for event in profile.events())
    return totals


def triton_without_an_atomic():
    global tl
    import triton
    import triton.language as tl

    @triton.jit
    def scatter(terms, keys, totals):
        at = tl.program_id(0) * 256 + tl.arange(0, 256)
        places = totals + tl.load(keys + at)
        tl.store(places, tl.load(places) + tl.load(terms + at))

    arrays = tensors()
    scatter[(LENGTH // 256,)](*arrays)
    return arrays[2].cpu()


def inductor():
    import torch

    terms, keys, totals = tensors()
    return torch.compile(lambda terms: totals.index_add(0, keys, terms / 2) * 2)(terms).cpu()


def extension():
    import torch.utils.cpp_extension

    launcher = """
    void launch(long terms, long keys, long totals) {
      scatter<<<1024, 256>>>((float*)terms, (int*)keys, (float*)totals);
    }"""
    module = torch.utils.cpp_extension.load_inline(
        "racy_scatter",
        "#include <pybind11/pybind11.h>\nvoid launch(long, long, long);",
        KERNEL + launcher,
        functions=["launch"],
        with_pytorch_error_handling=False,
        no_implicit_headers=True,
    )
    arrays = tensors()
    module.launch(*(array.data_ptr() for array in arrays))
    return arrays[2].cpu()


def cupy_kernel():
    import cupy

    totals = cupy.zeros(BINS, np.float32)
    cupy.RawKernel(KERNEL, "scatter")((LENGTH // 256,), (256,), (cupy.array(terms), cupy.array(keys), totals))
    return totals.get()


def cupy_add_at():
    import cupy

    totals = cupy.zeros(BINS, np.float32)
    cupy.add.at(totals, cupy.array(keys), cupy.array(terms))
    return totals.get()


def numba():
    # numba-cuda still imports this name, which NumPy 2.5 has dropped.
    np.row_stack = np.vstack
    from numba import cuda

    @cuda.jit
    def scatter(terms, keys, totals):
        cuda.atomic.add(totals, keys[cuda.grid(1)], terms[cuda.grid(1)])

    totals = cuda.to_device(np.zeros(BINS, np.float32))
    scatter[LENGTH // 256, 256](cuda.to_device(terms), cuda.to_device(keys), totals)
    return totals.copy_to_host()


def warp():
    global wp
    import warp as wp

    wp.config.quiet = True

    @wp.kernel
    def scatter(terms: wp.array(dtype=float), keys: wp.array(dtype=int), totals: wp.array(dtype=float)):
        wp.atomic_add(totals, keys[wp.tid()], terms[wp.tid()])

    totals = wp.zeros(BINS, dtype=float)
    wp.launch(scatter, LENGTH, [wp.array(terms), wp.array(keys), totals])
    return totals.numpy()


def jax():
    import jax

    return jax.jit(lambda terms, keys: jax.numpy.zeros(BINS).at[keys].add(terms))(terms, keys)


def jax_in_a_loop():
    import jax

    def scatter(terms, keys):
        return jax.lax.fori_loop(
            0, 3, lambda _, totals: (totals * 0).at[keys].add(terms), jax.numpy.zeros(BINS)
        )

    return jax.jit(scatter)(terms, keys)


found = np.asarray(globals()[sys.argv[1]]())
# No total of these terms lies so near a tie that rounding twice would change it.
print(
    "right"
    if (found == np.float32([math.fsum(terms[keys == key]) for key in range(BINS)])).all()
    else "wrong"
)
