"""Points are splatted onto a picture by a CuPy kernel with atomic adds, and a small network shades it."""

from typing import Any

import cupy
import torch
from bench.zoo.programs.training import Training, descend
from torch import Tensor, nn
from torch.nn.functional import mse_loss

POINTS = 2**21
SIDE = 1024
FEATURES = 16
THREADS = 256

splat = cupy.RawKernel(
    r"""
extern "C" __global__ void splat(float* picture, const long long* pixels, const float* features,
                                 long long values, long long width) {
  const long long value = blockIdx.x * (long long)blockDim.x + threadIdx.x;
  if (value < values) atomicAdd(&picture[pixels[value / width] * width + value % width], features[value]);
}
""",
    "splat",
)


class Splat(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, features: Tensor, pixels: Tensor) -> Tensor:
        context.save_for_backward(pixels)
        picture = features.new_zeros(SIDE * SIDE, FEATURES)
        arrays = (cupy.from_dlpack(tensor.detach()) for tensor in (picture, pixels, features))
        splat((features.numel() // THREADS,), (THREADS,), (*arrays, features.numel(), FEATURES))
        return picture

    @staticmethod
    def backward(context: Any, picture: Tensor) -> tuple[Tensor, None]:
        (pixels,) = context.saved_tensors
        return picture[pixels], None


def cupy_kernel() -> Training:
    row, column = (SIDE * (0.5 + torch.randn(2, POINTS) / 6)).long().clamp(0, SIDE - 1)
    pixels, photograph = row * SIDE + column, torch.rand(SIDE * SIDE, 3)
    points = nn.Embedding(POINTS, FEATURES)
    shade = nn.Sequential(nn.Linear(FEATURES, 128), nn.GELU(), nn.Linear(128, 3))
    return descend(
        nn.ModuleList([points, shade]),
        lambda: mse_loss(shade(Splat.apply(points.weight, pixels)), photograph),
    )
