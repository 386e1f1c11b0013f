"""Exact products of CUDA tensors."""

import warnings
from functools import partial
from itertools import product

import torch
from bench.harness.cases import Case, Cases
from bench.harness.gpu import GPU, checked_on_cpu, make_keys, normal, type_name
from bench.harness.records import within
from bench.harness.timing import Call, Calls
from torch import Tensor

import samebits

FLOATS = (torch.float32, torch.float64)


def whole() -> Cases:
    """dot, norm and var of 2^27 floats, beside cuBLAS and PyTorch."""

    def root_of_dot(x: Tensor) -> Tensor:
        """torch.dot is cuBLAS's dot, and its square root is a faster norm than cuBLAS's own."""
        return x.dot(x).sqrt()

    for dtype in FLOATS:
        x, y = (normal(1 << 27, dtype=dtype) for _ in range(2))
        peers: dict[str, Calls] = {
            "dot": {"cuBLAS": partial(torch.dot, x, y)},
            "norm": {"PyTorch": partial(torch.linalg.vector_norm, x), "cuBLAS": partial(root_of_dot, x)},
            "var": {"PyTorch": partial(torch.var, x, correction=0)},
        }
        for name in peers:
            ours, inputs = getattr(samebits, name), (x, y) if name == "dot" else (x,)
            yield checked_on_cpu(f"{name}, {type_name(x)}", ours, inputs, peers[name], within(1.15))


def sparse() -> Cases:
    """A weighted gather and scatter over 2.48 million edges, beside cuSPARSE."""
    edges, nodes = 2_480_000, 169_343
    features, weights = normal(nodes, 128), torch.rand(edges, device="cuda")
    targets, sources = (make_keys(edges, nodes, shape) for shape in ("mild", "uniform"))
    order = torch.argsort(targets * nodes + sources)
    offsets = torch.searchsorted(targets[order], torch.arange(nodes + 1, device="cuda"))
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_csr_tensor(offsets.int(), sources[order].int(), weights[order], (nodes, nodes))
    peers: Calls = {"cuSPARSE": partial(torch.mm, matrix, features)}
    expected = samebits.scatter(
        features.cpu(), targets.cpu(), nodes, gather=sources.cpu(), weights=weights.cpu()
    )

    def is_correct(ours: Call) -> bool:
        return bool(torch.equal(ours().cpu(), expected))

    # cuSPARSE neither checks its columns nor waits.
    scatter = partial(samebits.scatter, features, on_bad_index="drop")
    for name, groups, listed in (
        ("edges in any order", samebits.Groups(targets, nodes), slice(None)),
        ("edges as in CSR", samebits.Groups.from_offsets(offsets), order),
    ):
        ours = partial(scatter, groups, gather=sources[listed], weights=weights[listed])
        yield Case(name, ours, peers, partial(is_correct, ours), GPU.in_loops, within(1.15), "mild", nodes)


def variance_by_key() -> Cases:
    """Scalars in 16 to 2^21 bins and rows of 128, beside our mean."""
    shapes = [(1 << 25, 1, bins) for bins in (16, 1000, 10_000, 100_000, 1 << 21)]
    for dtype, (length, width, bins) in product(FLOATS, (*shapes, (400_000, 128, 40_000))):
        inputs = normal(length, width, dtype=dtype), make_keys(length, bins)
        ours = partial(samebits.scatter, size=bins, reduce="var", on_bad_index="drop")
        peers: Calls = {"mean": partial(ours, *inputs, reduce="mean")}
        name = f"{type_name(inputs[0])} x {width}, {bins} bins"
        yield checked_on_cpu(name, ours, inputs, peers, within(2.5), keys="uniform")
