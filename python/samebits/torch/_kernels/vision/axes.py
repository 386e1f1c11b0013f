"""The geometry of resizing, pooling and padding along one axis.

A tap joins an input of the forward pass to an output that read it, with a weight. A weight of zero stands
for no tap. An axis can be hashed, so that its table can be kept.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

# float32 gives back a number below this from its rounded product with a weight.
_DIGIT = 2**20


class Taps(NamedTuple):
    """They broadcast to one shape."""

    inputs: Tensor
    outputs: Tensor
    # None if each output copies one input.
    weights: Tensor | None


class Axis(Protocol):
    @property
    def most_readers(self) -> int:
        """About how many outputs read the input that most do."""

    def taps(self, like: Tensor) -> Taps:
        """`like` has the weights' type and device."""


def _probe(apply: Callable[[Tensor], Tensor], length: int, width: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """The positions and weights that each result of a linear map reads, as `width` x results.

    No result reads two positions that are `width` apart or more. So a comb, whose teeth are that far apart,
    shows one weight in each result. Combs whose teeth have their numbers for heights show which tooth it was.
    """
    positions = torch.arange(length, dtype=torch.int32, device=like.device)
    first_teeth = positions[:width, None]
    combs, numbers = (positions % width == first_teeth).to(like.dtype), positions // width
    weights, teeth = apply(combs), 0
    for unit in (1, _DIGIT) if length > width * _DIGIT else (1,):
        digits = apply(combs * (numbers // unit % _DIGIT)).div_(weights).nan_to_num_(0, 0, 0).round_()
        teeth += digits.int() * unit
    return (teeth * width + first_teeth).clamp_(0, length - 1), weights


@dataclass(frozen=True, eq=False)
class Resized:
    """Reads the weights off PyTorch's own kernels, so that they are its own on every device and release.

    It is compared by identity, which is quick, so keep it between calls.
    """

    inputs: int
    outputs: int
    scale: float | None
    align_corners: bool
    # If no axis changes its length, PyTorch copies, whatever the scales are.
    changes_size: bool
    forward: Any
    rank: int
    # Of the filter, in inputs. An antialiasing filter is that wide in outputs, if those are fewer.
    width: int
    antialiases: bool
    backward: Any

    @property
    def most_readers(self) -> int:
        growth = max(
            self.outputs / self.inputs, (self.outputs - 1) / max(self.inputs - 1, 1), self.scale or 0
        )
        return math.ceil(self.width * max(1, growth)) + 2

    def taps(self, like: Tensor) -> Taps:
        shrink = max(
            self.inputs / self.outputs, (self.inputs - 1) / max(self.outputs - 1, 1), 1 / (self.scale or 1)
        )
        width = math.ceil(self.width * max(1, shrink)) + 2 if self.antialiases else self.width
        # Memory is linear in the length only if the combs are few, so a wide filter is read from its other
        # side.
        if width > 2 * self.most_readers:
            outputs, weights = _probe(self._pull, self.outputs, self.most_readers, like)
            return Taps(torch.arange(self.inputs, dtype=torch.int32, device=like.device), outputs, weights)
        inputs, weights = _probe(self._push, self.inputs, width, like)
        return Taps(inputs, torch.arange(self.outputs, dtype=torch.int32, device=like.device), weights)

    def _as_images(self, lines: Tensor) -> Tensor:
        return lines.view(1, len(lines), *[1] * (self.rank - 1), -1)

    def _options(self) -> tuple[Any, ...]:
        return self.align_corners, *[1.0] * (self.rank - 1), self.scale

    def _push(self, lines: Tensor) -> Tensor:
        lengths = [1 + self.changes_size] * (self.rank - 1) + [self.outputs]
        seen = self.forward(self._as_images(lines), lengths, *self._options())
        return seen.reshape(len(lines), -1, self.outputs)[:, 0]

    def _pull(self, lines: Tensor) -> Tensor:
        grad = self._as_images(lines)
        seen = self.backward(grad, grad.shape[2:], [*grad.shape[:-1], self.inputs], *self._options())
        return seen.reshape(len(lines), self.inputs)


class Padded(NamedTuple):
    inputs: int
    outputs: int
    before: int
    reflects: bool

    @property
    def most_readers(self) -> int:
        return 3 if self.reflects else 1 + max(self.before, self.outputs - self.inputs - self.before, 0)

    def taps(self, like: Tensor) -> Taps:
        outputs = torch.arange(self.outputs, dtype=torch.int32, device=like.device)
        at, last = outputs - self.before, self.inputs - 1
        return Taps(last - (last - at.abs_()).abs_() if self.reflects else at.clamp_(0, last), outputs, None)


def _windows(starts: Tensor, ends: Tensor, width: int, divisors: Tensor, like: Tensor) -> Taps:
    inputs = starts + torch.arange(width, device=like.device).unsqueeze(1)
    return Taps(
        inputs, torch.arange(len(starts), device=like.device), (inputs < ends).to(like.dtype) / divisors
    )


class AdaptiveWindows(NamedTuple):
    inputs: int
    outputs: int

    @property
    def most_readers(self) -> int:
        return self.outputs // self.inputs + 2

    def taps(self, like: Tensor) -> Taps:
        bounds = torch.arange(self.outputs + 1, device=like.device) * self.inputs
        starts, ends = bounds[:-1] // self.outputs, (bounds[1:] + (self.outputs - 1)) // self.outputs
        return _windows(starts, ends, self.inputs // self.outputs + 2, ends - starts, like)


class SlidingWindows(NamedTuple):
    inputs: int
    outputs: int
    width: int
    stride: int
    padding: int
    counts_padding: bool
    divisor: int | None

    @property
    def most_readers(self) -> int:
        return min(self.width // self.stride + 1, self.outputs)

    def taps(self, like: Tensor) -> Taps:
        starts = torch.arange(self.outputs, device=like.device) * self.stride - self.padding
        ends = (starts + self.width).clamp_(max=self.inputs + self.padding)
        first, last = starts.clamp(min=0), ends.clamp(max=self.inputs)
        counts = ends - starts if self.counts_padding else last - first
        divisors = counts.clamp_(min=1) if self.divisor is None else counts.fill_(self.divisor)
        return _windows(first, last, self.width, divisors, like)
