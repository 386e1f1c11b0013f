"""Operators on images. Each says which places an element goes to, with what weights, and the library adds."""

from samebits.torch._switch.vision import detection, losses, sampling, separable, winners

ROWS = (*sampling.ROWS, *separable.ROWS, *winners.ROWS, *losses.ROWS, *detection.ROWS)
