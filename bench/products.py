"""Exact products on a GPU: products.py ROW... prints a line of JSON a case. The CPU checks each result."""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import torch
from records import Record
from torch_tools import loop_milliseconds, make_keys

import samebits


def time_of(call: Callable[[], object]) -> float:
    return loop_milliseconds(call)[0]


def agrees_with_cpu(call: partial[torch.Tensor]) -> bool:
    on_host = (x.cpu() if isinstance(x, torch.Tensor) else x for x in call.args)
    found, expected = call().cpu(), call.func(*on_host, **call.keywords)
    return bool(torch.allclose(found, expected, rtol=0, atol=0, equal_nan=True))


def whole_arrays() -> Iterator[Record]:
    """torch.dot is cuBLAS's dot. Its square root is a faster norm than cuBLAS's own."""
    for dtype in torch.float32, torch.float64:
        x, y = (torch.randn(1 << 27, device="cuda", dtype=dtype) for _ in range(2))
        cases: dict[str, tuple[partial[torch.Tensor], dict[str, Callable[[], object]]]] = {
            "dot": (partial(samebits.dot, x, y), {"cuBLAS": partial(torch.dot, x, y)}),
            "norm": (
                partial(samebits.norm, x),
                {
                    "PyTorch": partial(torch.linalg.vector_norm, x),
                    "cuBLAS": partial(lambda x: x.dot(x).sqrt(), x),
                },
            ),
            "var": (partial(samebits.var, x), {"PyTorch": partial(torch.var, x, correction=0)}),
        }
        for name, (ours, peers) in cases.items():
            times = {peer: time_of(call) for peer, call in peers.items()}
            case, limit = f"{name}, {str(dtype).removeprefix('torch.')}", 1.15 * min(times.values())
            yield Record(
                "P1",
                case,
                "",
                1,
                len(x),
                time_of(ours),
                times,
                agrees_with_cpu(ours),
                limit,
                "1.15 x the faster",
            )


def sparse_product() -> Iterator[Record]:
    edges, nodes = 2_480_000, 169_343
    features, weights = torch.randn(nodes, 128, device="cuda"), torch.rand(edges, device="cuda")
    targets, sources = (make_keys(edges, nodes, shape, torch.int64) for shape in ("mild", "uniform"))
    order = torch.argsort(targets * nodes + sources)
    offsets = torch.searchsorted(targets[order], torch.arange(nodes + 1, device="cuda"))
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_csr_tensor(offsets.int(), sources[order].int(), weights[order], (nodes, nodes))
    peer = time_of(partial(torch.mm, matrix, features))
    expected = samebits.scatter(
        features.cpu(), targets.cpu(), nodes, gather=sources.cpu(), weights=weights.cpu()
    )
    for case, groups, listed in (
        ("edges in any order", samebits.Groups(targets, nodes), slice(None)),
        ("edges as in CSR", samebits.Groups.from_offsets(offsets), order),
    ):
        # cuSPARSE neither checks its columns nor waits.
        ours = partial(
            samebits.scatter,
            features,
            groups,
            gather=sources[listed],
            weights=weights[listed],
            on_bad_index="drop",
        )
        correct = torch.equal(ours().cpu(), expected)
        yield Record(
            "P2",
            case,
            "mild",
            nodes,
            edges * 128,
            time_of(ours),
            {"cuSPARSE": peer},
            correct,
            1.15 * peer,
            "1.15 x cuSPARSE",
        )


def variance_by_key() -> Iterator[Record]:
    shapes = [(1 << 25, 1, bins) for bins in (16, 1000, 10_000, 100_000, 1 << 21)]
    for dtype in torch.float32, torch.float64:
        for length, width, bins in (*shapes, (400_000, 128, 40_000)):
            values = torch.randn(length, width, device="cuda", dtype=dtype)
            keys = make_keys(length, bins, "uniform", torch.int64)
            by_key = partial(samebits.scatter, values, keys, bins, on_bad_index="drop")
            ours, mean = partial(by_key, reduce="var"), time_of(partial(by_key, reduce="mean"))
            case = f"{str(dtype).removeprefix('torch.')} x {width}, {bins} bins"
            yield Record(
                "P3",
                case,
                "uniform",
                bins,
                length * width,
                time_of(ours),
                {"mean": mean},
                agrees_with_cpu(ours),
                2.5 * mean,
                "2.5 x our mean",
            )


ROWS = {"P1": whole_arrays, "P2": sparse_product, "P3": variance_by_key}

if __name__ == "__main__":
    torch.manual_seed(0)
    for row in sys.argv[1:]:
        for measured in ROWS[row]():
            measured.print()
