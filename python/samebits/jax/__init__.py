"""JAX's segment reductions, `take`, `bincount`, `sum` and `mean`, with exact sums in every derivative too.

Each has the signature of its namesake in `jax.ops` or `jax.numpy`, and works under `jit`, `vmap`, `grad`,
`jvp`, `scan` and `shard_map`, on the CPU and on CUDA.
"""

from samebits import _optional

_optional.require("jax", "samebits.jax")

from samebits.jax import _batching, _derivatives  # noqa: E402
from samebits.jax._reduce import mean, sum  # noqa: E402
from samebits.jax._segments import bincount, segment_max, segment_min, segment_sum  # noqa: E402
from samebits.jax._take import take  # noqa: E402

__all__ = ["bincount", "mean", "segment_max", "segment_min", "segment_sum", "sum", "take"]

_batching.register()
_derivatives.register()
