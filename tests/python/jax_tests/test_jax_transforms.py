"""samebits.jax under grad, jvp, vmap and scan."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from oracle import assert_same_bits

import samebits

jax = pytest.importorskip("jax")
check_grads = pytest.importorskip("jax.test_util").check_grads
jnp, exact = jax.numpy, samebits.jax

EXAMPLE = Path(__file__).parents[3] / "examples" / "python" / "jax_graph_network.py"
IDS = np.int32([2, -1, 0, 1, 2, 7, 2, 3])
CANCELLING = np.float32([1e8, 3, -1e8])

# Functions of an (8, 3) array and 8 ids, from either library.
CALLS = {
    "segment_sum": lambda ops, _, x, ids: ops.segment_sum(x, ids, 4, mode="clip"),
    "segment_min": lambda ops, _, x, ids: ops.segment_min(x, ids, 4),
    "segment_max": lambda ops, _, x, ids: ops.segment_max(x, ids, 4),
    "bincount": lambda _, lib, x, ids: lib.bincount(ids, x[:, 1], length=4),
    "take": lambda _, lib, x, ids: lib.take(x, ids.reshape(2, 4), 1, fill_value=1),
    "take-wrap": lambda _, lib, x, ids: lib.take(x, ids, 1, mode="wrap"),
    "take-clip": lambda _, lib, x, ids: lib.take(x, 5 * ids, mode="clip"),
    "sum": lambda _, lib, x, ids: lib.sum(x, 1, initial=x[0, 0], where=ids[:, None] > 0),
    "mean": lambda _, lib, x, ids: lib.mean(x * ids[:, None], 0, keepdims=True),
    "mean-where": lambda _, lib, x, ids: lib.mean(x, 0, where=ids[:, None] > 1),
}


def ours_and_jaxs(name):
    return lambda *both: CALLS[name](exact, exact, *both), lambda *both: CALLS[name](jax.ops, jnp, *both)


def test_derivatives_match_finite_differences_to_second_order(jax_device):
    # One function for all the calls, as compiling takes most of the time.
    def every_call(x):
        return jnp.sin(jnp.concatenate([ours_and_jaxs(name)[0](x, IDS).ravel() for name in CALLS]))

    with jax.enable_x64(True):
        check_grads(
            jax.jit(every_call), (np.random.default_rng(0).standard_normal((8, 3)),), order=2, eps=1e-6
        )


@pytest.mark.parametrize("name", CALLS)
def test_batches_of_values_and_gradients_are_jaxs(jax_device, name):
    # Whole numbers, with many ties.
    x = np.random.default_rng(0).integers(-2, 3, (8, 2, 3)).astype("f4")
    ids = np.stack([IDS, IDS[::-1]], axis=1)

    def batches(call):
        def with_gradient(x, ids):
            result, backward = jax.vjp(lambda x: call(x, ids), x)
            return result, backward(jnp.arange(result.size, dtype="f4").reshape(result.shape))

        return jax.jit(
            lambda x, ids: [
                jax.vmap(with_gradient, (1, None))(x, ids[:, 0]),
                jax.vmap(with_gradient, (1, 1))(x, ids),
                jax.vmap(jax.vmap(with_gradient, (None, 1)), (1, None))(x, ids),
                jax.grad(lambda x: jax.vmap(call, (None, 1))(x, ids).sum())(x[:, 0]),
            ]
        )(x, ids)

    for ours, theirs in zip(*(jax.tree.leaves(batches(call)) for call in ours_and_jaxs(name)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-5)


def test_every_sum_in_a_derivative_is_exact(jax_device):
    zeros, ids = jnp.zeros(3), np.zeros(3, "i4")

    def picked(a):
        return exact.take(a, ids)

    def summed(x):
        return exact.segment_sum(x, ids, 1)[0]

    assert jax.vjp(picked, zeros)[1](CANCELLING)[0].tolist() == [3, 0, 0]
    assert jax.vjp(lambda a: jax.vmap(exact.take, (None, 0))(a, ids), zeros)[1](CANCELLING)[0][0] == 3
    for total in summed, exact.sum:
        assert jax.jvp(total, (zeros,), (CANCELLING,))[1] == 3
        # The gradient spreads a number over three places, and its transpose adds them up again.
        spread = jax.linear_transpose(total, zeros)
        assert jax.linear_transpose(spread, jnp.float32(0))((CANCELLING,))[0] == 3


def test_the_gradient_of_a_long_float16_mean_does_not_vanish(jax_device):
    assert jax.grad(exact.mean)(jnp.ones(2**17, "f2"))[0] == 2.0**-17


def test_integers_beside_floats_have_no_tangent(jax_device):
    gradient = jax.grad(lambda x, n: x * exact.mean(n), (0, 1), allow_int=True)(1.0, np.int32([2, 4]))
    assert gradient[0] == 3 and gradient[1].dtype == jax.dtypes.float0


def test_a_batch_of_too_many_bins_is_refused():
    batched = jax.vmap(lambda ids: exact.bincount(ids, length=2**30))
    with pytest.raises(ValueError, match="jax_enable_x64"):
        jax.eval_shape(batched, np.zeros((2, 1), "i4"))


def test_gradients_pass_through_scan_and_checkpoint(jax_device):
    def spread(ops, lib, x):
        def step(x, ids):
            return ops.segment_sum(lib.take(x, ids, 0, mode="clip"), ids[::-1], 8), None

        return lib.sum(jax.lax.scan(jax.checkpoint(step), x, np.stack([IDS, IDS % 3]))[0] ** 2)

    x = np.arange(8, dtype="f4")
    assert_same_bits(jax.grad(spread, 2)(exact, exact, x), jax.grad(spread, 2)(jax.ops, jnp, x))


def test_the_graph_networks_loss_has_second_derivatives(jax_device):
    example = runpy.run_path(str(EXAMPLE))
    with jax.enable_x64(True):
        graph = example["make_graph"](nodes=12, edges=40)
        first, *others = (layer.astype("f8") for layer in example["make_weights"](width=3))
        check_grads(
            jax.jit(lambda first: example["loss"]([first, *others], graph)), (first,), order=2, eps=1e-6
        )


def test_the_graph_network_trains_to_the_same_bits_in_every_process(device, jax_device):
    environment = {**os.environ, "JAX_PLATFORMS": device}
    runs = [
        subprocess.run(
            [sys.executable, EXAMPLE], env=environment, stdout=subprocess.PIPE, text=True, check=True
        )
        for _ in range(2 if device == "cuda" else 1)
    ]
    exact_lines = [[line for line in run.stdout.splitlines() if line.startswith("samebits")] for run in runs]
    print(*(run.stdout for run in runs), sep="")
    assert len(exact_lines[0]) == 2 and len({*exact_lines[0], *exact_lines[-1]}) == 1
    first_loss, last_loss = (float(exact_lines[0][0].split()[at].rstrip(",")) for at in (2, 4))
    assert last_loss < 0.6 * first_loss
