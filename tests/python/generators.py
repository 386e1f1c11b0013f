"""Arrays that are hard to reduce: any bit pattern, cancellation, ties and special values."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st
from oracle import FLOATS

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
