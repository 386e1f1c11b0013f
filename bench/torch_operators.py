"""Single operators on a GPU: vision's backward passes under the switch, and samebits.torch's functions."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from records import Record
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch_tools import loop_milliseconds, make_keys

import samebits.torch

SHAPES = (8, 64, 128, 128), (16, 3, 256, 256)


def sample(x: Tensor, **options: Any) -> Tensor:
    """A smooth warp, with a pixel or so of noise."""
    rank = x.dim() - 2
    warp = torch.eye(rank, rank + 1, device="cuda") + 0.1 * torch.randn(len(x), rank, rank + 1, device="cuda")
    grid = functional.affine_grid(warp, list(x.shape), align_corners=False)
    return functional.grid_sample(x, (grid + 0.01 * torch.randn_like(grid)).requires_grad_(), **options)


def resize(mode: str, scale: float, antialias: bool = False) -> Callable[[Tensor], Tensor]:
    return partial(functional.interpolate, scale_factor=scale, mode=mode, antialias=antialias)


# With their numbers of spatial axes.
FORWARDS: dict[str, tuple[int, Callable[[Tensor], Tensor]]] = {
    "grid_sample": (2, partial(sample, align_corners=False)),
    "grid_sample, cuDNN": (2, partial(sample, align_corners=True)),
    "grid_sample, bicubic": (2, partial(sample, mode="bicubic", align_corners=False)),
    "grid_sample, 3-D": (3, partial(sample, align_corners=False)),
    "linear x 2": (1, resize("linear", 2)),
    "bilinear x 2": (2, resize("bilinear", 2)),
    "bilinear / 2": (2, resize("bilinear", 0.5)),
    "bicubic x 2": (2, resize("bicubic", 2)),
    "trilinear x 2": (3, resize("trilinear", 2)),
    "antialiased / 2": (2, resize("bilinear", 0.5, antialias=True)),
    "adaptive_avg_pool2d": (2, partial(functional.adaptive_avg_pool2d, output_size=48)),
    "adaptive_max_pool2d": (2, partial(functional.adaptive_max_pool2d, output_size=48)),
    "fractional_max_pool2d": (
        2,
        partial(functional.fractional_max_pool2d, kernel_size=3, output_ratio=(0.5, 0.5)),
    ),
    "avg_pool3d": (3, partial(functional.avg_pool3d, kernel_size=3, stride=2)),
    "max_pool3d": (3, partial(functional.max_pool3d, kernel_size=3, stride=2)),
    "reflection_pad2d": (2, partial(functional.pad, pad=(3, 3, 3, 3), mode="reflect")),
    "replication_pad2d": (2, partial(functional.pad, pad=(3, 3, 3, 3), mode="replicate")),
}


class BackwardOperator(TorchDispatchMode):  # type: ignore[misc]
    """Keeps the call that autograd makes, so that it can be timed alone."""

    call: Callable[[], Any]

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any, options: Any = None) -> Any:
        if "backward" in operator.__name__:
            self.call = partial(operator, *args, **(options or {}))
        return operator(*args, **(options or {}))


def agree(ours: Any, theirs: Any) -> bool:
    if not isinstance(ours, Tensor):
        return all(map(agree, ours, theirs))
    # A point within rounding of a pixel's edge may take the slope of either side.
    return bool(
        torch.isclose(ours, theirs, rtol=1e-3, atol=1e-3 * float(theirs.abs().max())).double().mean() > 0.999
    )


@torch.no_grad()  # type: ignore[untyped-decorator]
def time_backward(case: str, size: int, call: Callable[[], Any], has_tight_bar: bool) -> Record:
    expected, (usual, _) = call(), loop_milliseconds(call)
    with samebits.torch.exact(strict=True) as report:
        found, (whole, host) = call(), loop_milliseconds(call)
    correct = bool(report.replaced) and agree(found, expected)
    factor, spare = (1.5, 15) if has_tight_bar else (2, 30)
    bar = factor * usual + spare / 1000, f"{factor} x default + {spare} us"
    return Record("M6", case, "", 0, size, whole, {"default": usual}, correct, *bar, host_ms=host)


def backward_passes() -> Iterator[Record]:
    for batch, channels, height, width in SHAPES:
        lengths = {1: [height * width], 2: [height, width], 3: [16, height // 4, width // 4]}
        for name, (rank, forward) in FORWARDS.items():
            x = torch.randn(batch, channels, *lengths[rank], device="cuda", requires_grad=True)
            result = forward(x)
            with BackwardOperator() as seen:
                result.backward(torch.randn_like(result))
            has_tight_bar = channels == 3 and ("grid_sample" in name or "max_pool" in name)
            yield time_backward(f"{name}, {channels} channels", x.numel(), seen.call, has_tight_bar)


def functions() -> Iterator[Record]:
    """On the edges of a small graph, where the time is nearly all the host's."""
    index, x = make_keys(13_264, 2_708, "mild", torch.int64), torch.randn(13_264, 64, device="cuda")
    each, zeros = index[:, None].expand_as(x), x.new_zeros(2_708, 64)
    table = torch.randn_like(zeros).requires_grad_()
    calls: dict[str, Callable[[Any], Tensor]] = {
        "index_add": lambda module: module.index_add(zeros, 0, index, x),
        "scatter_reduce": lambda module: module.scatter_reduce(zeros, 0, each, x, "sum"),
        "index_select, both passes": lambda module: torch.autograd.grad(
            module.index_select(table, 0, index), table, x
        )[0],
        "bincount": lambda module: module.bincount(index, x[:, 0]),
        "histc": lambda module: module.histc(x, 64, -4, 4),
        "sum": lambda module: module.sum(x, 0),
    }
    for name, call in calls.items():
        ours, theirs = partial(call, samebits.torch), partial(call, torch)
        peers = {"PyTorch": loop_milliseconds(theirs)[0]}
        with samebits.torch.exact():
            peers["under the switch"] = loop_milliseconds(theirs)[0]
        whole, host = loop_milliseconds(ours)
        yield Record(
            "functions", name, "mild", 0, x.numel(), whole, peers, agree(ours(), theirs()), host_ms=host
        )


if __name__ == "__main__":
    torch.manual_seed(0)
    for row in sys.argv[1:]:
        for record in {"M6": backward_passes, "functions": functions}[row]():
            record.print()
