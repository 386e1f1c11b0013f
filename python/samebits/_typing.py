"""Names for the types in signatures."""

from typing import Any, Literal, TypeAlias

# A NumPy, PyTorch, CuPy or JAX array, or what numpy.asarray accepts. Naming them would import them.
Array: TypeAlias = Any
# A NumPy or PyTorch dtype, a scalar type such as numpy.float32, or a name such as "bfloat16".
DType: TypeAlias = Any
Axis: TypeAlias = int | tuple[int, ...] | None
Reduction: TypeAlias = Literal[
    "sum", "mean", "count", "min", "max", "argmin", "argmax", "and", "or", "xor", "var", "std", "norm"
]
OnBadIndex: TypeAlias = Literal["raise", "drop"]
# "cpu", "cuda", "cuda:N", or the `device` of an array of PyTorch, CuPy or JAX.
Device: TypeAlias = Any
