"""Keeps a sum on one device, since JAX would add the devices' rounded parts.

XLA itself gathers the inputs of a call that it cannot partition. Only the shardings that are part of an
array's type, those of explicit and of manual mesh axes, need handling here.
"""

from typing import Any

import jax
from jax.sharding import PartitionSpec

from samebits._typing import Array


def whole(x: Array) -> Array:
    """`x` in full on every device of its explicit mesh axes."""
    sharding = jax.typeof(x).sharding
    if not (any(sharding.spec) or sharding.spec.unreduced):
        return x
    return jax.sharding.reshard(x, sharding.update(spec=PartitionSpec()))


def placed(result: Array, out_sharding: Any) -> Array:
    return result if out_sharding is None else jax.sharding.reshard(result, out_sharding)


def _varying_axes(x: Array) -> frozenset[Any]:
    kind = jax.typeof(x)
    return frozenset(kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma)


def _varying_over(x: Array, axes: frozenset[Any]) -> Array:
    missing = tuple(sorted(axes - _varying_axes(x), key=str))
    if not missing:
        return x
    return jax.lax.pcast(x, missing, to="varying") if hasattr(jax.lax, "pcast") else jax.lax.pvary(x, missing)


def operands(*arrays: Array) -> list[Array]:
    """Whole arrays that, under shard_map, all vary over the same mesh axes."""
    axes = frozenset().union(*map(_varying_axes, arrays))
    return [_varying_over(whole(x), axes) for x in arrays]


def result_type(operand: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """The abstract value of a result that lies where the operand does."""
    sharding = operand.sharding.update(spec=PartitionSpec(*[None] * len(shape)))
    return operand.update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding)
