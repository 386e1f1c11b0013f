"""The backward passes of vision's operators, under the switch."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from bench.harness.cases import Cases
from bench.harness.gpu import normal
from bench.harness.records import within
from bench.switch.calls import is_close, switched
from torch import Tensor
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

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


def vision() -> Cases:
    """The backward passes of sampling, resizing, pooling and padding, on 64 and 3 channels."""
    for batch, channels, height, width in SHAPES:
        lengths = {1: [height * width], 2: [height, width], 3: [16, height // 4, width // 4]}
        for name, (rank, forward) in FORWARDS.items():
            x = normal(batch, channels, *lengths[rank]).requires_grad_()
            result = forward(x)
            with BackwardOperator() as seen:
                result.backward(torch.randn_like(result))
            has_tight_bar = channels == 3 and ("grid_sample" in name or "max_pool" in name)
            bar = within(1.5, plus_us=15) if has_tight_bar else within(2, plus_us=30)
            case = switched(f"{name}, {channels} channels", seen.call, seen.call, is_close)
            with torch.no_grad():
                yield replace(case, bar=bar, elements=x.numel())
