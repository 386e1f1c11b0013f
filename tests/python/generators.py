"""Arrays that are hard to reduce: any bit pattern, cancellation, ties and special values."""

import math

import ml_dtypes
import numpy as np
from hypothesis import strategies as st
from oracle import FLOATS, TYPES

randoms = st.integers(0, 2**32).map(np.random.default_rng)


def hard_values(random, dtype, shape):
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    count = int(np.prod(shape))
    any_bits = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    style = random.integers(4)
    if dtype not in FLOATS:
        return (any_bits if style == 0 else any_bits >> (8 * dtype.itemsize - 3)).reshape(shape).copy()
    info = ml_dtypes.finfo(dtype)
    with np.errstate(invalid="ignore"):
        finite = np.where(np.isfinite(any_bits), any_bits, dtype.type(1))
    if style == 0:
        values = random.standard_normal(count)
    elif style == 1:
        half = finite[: count // 2]
        values = random.permutation(np.concatenate([half, -half, finite])[:count])
        values[random.random(count) < 0.2] = info.smallest_subnormal
    elif style == 2:
        eps = float(info.eps)
        values = random.choice([1, -1, 1 + eps, eps / 2, -eps / 2, eps * eps, 0.0, -0.0], count)
    else:
        specials = np.array([np.nan, -np.nan, np.inf, -np.inf, info.max, -info.max, -0.0], dtype)
        values = np.where(random.random(count) < 0.15, random.choice(specials, count), finite)
    return values.astype(dtype).reshape(shape)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def numbers(rng, dtype, shape):
    dtype, size = np.dtype(dtype), math.prod(shape)
    any_bits = np.frombuffer(rng.bytes(size * dtype.itemsize), dtype).reshape(shape)
    if dtype not in FLOATS:
        return (
            any_bits.copy()
            if dtype.kind != "b" and rng.random() < 0.4
            else rng.integers(0, 9, shape).astype(dtype)
        )
    info, style = ml_dtypes.finfo(dtype), rng.integers(8)
    with np.errstate(all="ignore"):
        if style == 0:
            return np.where(np.isfinite(any_bits), any_bits, dtype.type(0))
        x = [
            rng.normal(size=shape),
            rng.normal(size=shape) * 2.0 ** rng.integers(info.minexp - info.nmant, info.maxexp - 3),
            rng.integers(-4, 5, shape) / 2,
            1000 * (1 + rng.integers(0, 3, shape) * float(info.eps)),
            rng.integers(-3, 4, shape) * float(info.smallest_subnormal),
            np.full(shape, 0.1),
            np.where(
                rng.random(shape) < 0.1,
                rng.choice([np.nan, np.inf, -np.inf, -0.0], shape),
                rng.normal(size=shape),
            ),
        ][style - 1]
        return np.asarray(x).astype(dtype)


def random_types(rng):
    first = pick(rng, [*TYPES, *FLOATS, *FLOATS])
    return first, first if rng.random() < 0.5 else pick(rng, [*TYPES, *FLOATS])
