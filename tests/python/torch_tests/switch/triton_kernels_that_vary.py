"""Triton reads a kernel's source, and takes its names from the module."""

import triton
import triton.language as tl


@triton.jit
def add_one(total):
    tl.atomic_add(total, 1)


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (1, 2)], key=[])
@triton.jit
def set_one(total):
    tl.store(total, 1)
