"""Trains a graph network twice with samebits.jax, and twice with JAX's own functions.

Each line ends with a digest of the trained weights. On a GPU, only the lines of samebits repeat.
"""

import hashlib
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import samebits.jax

FEATURES = 8
STEPS = 30


class Graph(NamedTuple):
    features: Any
    senders: Any
    receivers: Any
    targets: Any


def make_graph(nodes: int = 500, edges: int = 8000) -> Graph:
    """Each node is to predict the first feature's total over its neighbours."""
    random = np.random.default_rng(0)
    features = random.standard_normal((nodes, FEATURES), np.float32)
    senders, receivers = random.integers(0, nodes, (2, edges), np.int32)
    targets = samebits.scatter(features[:, 0], receivers, nodes, gather=senders) / 4
    return Graph(*map(jnp.asarray, (features, senders, receivers, targets)))


def make_weights(width: int = 16) -> list[Any]:
    random = np.random.default_rng(1)
    shapes = (FEATURES, width), (width, width), (width, 1)
    return [jnp.asarray(random.standard_normal(shape, np.float32) / shape[0] ** 0.5) for shape in shapes]


def loss(weights: list[Any], graph: Graph, ops: Any = samebits.jax, arrays: Any = samebits.jax) -> Any:
    state = graph.features
    for layer in weights[:-1]:
        state = jnp.tanh(state @ layer)
        messages = arrays.take(state, graph.senders, axis=0)
        state += ops.segment_sum(messages, graph.receivers, len(state)) / 8
    return arrays.mean(((state @ weights[-1])[:, 0] - graph.targets) ** 2)


# XLA would choose the kernels of its matrix products by timing them, and so differently from run to run.
@partial(jax.jit, static_argnames=("ops", "arrays"), compiler_options={"xla_gpu_autotune_level": 0})
def train(weights: list[Any], graph: Graph, ops: Any, arrays: Any) -> Any:
    def step(weights: list[Any], _: None) -> tuple[list[Any], Any]:
        error, gradients = jax.value_and_grad(loss)(weights, graph, ops, arrays)
        return [layer - 0.1 * gradient for layer, gradient in zip(weights, gradients, strict=True)], error

    return jax.lax.scan(step, weights, length=STEPS)


def main() -> None:
    graph = make_graph()
    for name, ops, arrays in [("samebits", samebits.jax, samebits.jax)] * 2 + [("JAX", jax.ops, jnp)] * 2:
        weights, errors = train(make_weights(), graph, ops, arrays)
        digest = hashlib.sha256(b"".join(np.asarray(layer).tobytes() for layer in weights)).hexdigest()
        print(f"{name:8} loss {errors[0]:.4f} to {errors[-1]:.4f}, weights {digest[:16]}")


if __name__ == "__main__":
    main()
