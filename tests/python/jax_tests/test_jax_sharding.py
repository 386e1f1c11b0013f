"""An input that is spread over devices gives the bits of one that is not. The devices are JAX's CPU ones."""

import numpy as np
import pytest
from oracle import assert_same_bits

import samebits

jax = pytest.importorskip("jax")
jnp, exact, P = jax.numpy, samebits.jax, jax.P

RANDOM = np.random.default_rng(0)
VALUES = np.ldexp(RANDOM.standard_normal((64, 4), "f4"), RANDOM.integers(-9, 9, (64, 4)))
IDS = RANDOM.integers(-1, 9, 64, "i4")


def mesh_of(kind, device="cpu"):
    devices = jax.devices(device)[:4]
    if device == "cpu" and len(devices) < 4:
        pytest.skip("JAX_NUM_CPU_DEVICES is less than 4")
    return jax.make_mesh((len(devices),), ("x",), (getattr(jax.sharding.AxisType, kind),), devices=devices)


def everything(values, ids):
    table = jnp.zeros((8, 4))
    return [
        exact.segment_sum(values, ids, 8),
        exact.segment_max(values, ids, 8),
        exact.bincount(ids, length=8),
        exact.sum(values, 0, where=values > -1),
        exact.mean(values),
        jax.vmap(exact.sum)(values),
        jax.vmap(lambda column: exact.segment_sum(column, ids, 8), 1)(values),
        jax.grad(lambda table: exact.sum(exact.take(table, ids, 0, fill_value=0) * values))(table),
        jax.grad(lambda values: exact.sum(exact.segment_sum(values, ids, 8) ** 2))(values),
    ]


@pytest.fixture(scope="module")
def unsharded():
    return jax.jit(everything)(VALUES, IDS)


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Auto", P("x")),
        ("Auto", P(None, "x")),
        ("Explicit", P("x")),
        ("Explicit", P(None, "x")),
    ],
)
def test_sharded_inputs_give_the_unsharded_bits(unsharded, kind, spec):
    with jax.set_mesh(mesh_of(kind)):
        results = jax.jit(everything)(jax.device_put(VALUES, spec), jax.device_put(IDS, P("x")))
    for actual, expected in zip(results, unsharded, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("kind", ["Auto", "Explicit"])
def test_sharded_inputs_need_neither_jit_nor_a_current_mesh(unsharded, kind):
    sharding = jax.NamedSharding(mesh_of(kind), P("x"))
    assert_same_bits(exact.segment_sum(*jax.device_put((VALUES, IDS), sharding), 8), unsharded[0])


def test_out_sharding_places_the_result(unsharded):
    with jax.set_mesh(mesh_of("Explicit")):
        result = exact.segment_sum(jax.device_put(VALUES, P("x")), IDS, 8, out_sharding=P("x"))
    assert result.addressable_shards[0].data.shape == (2, 4)
    assert_same_bits(result, unsharded[0])


@pytest.mark.parametrize("check_vma", [True, False])
def test_under_shard_map_each_device_reduces_its_own_columns(device, jax_device, unsharded, check_vma):
    def local(values, ids):
        return exact.segment_sum(values, ids, 8)

    specs = {"in_specs": (P(None, "x"), P()), "out_specs": P(None, "x")}
    mapped = jax.shard_map(local, mesh=mesh_of("Auto", device), check_vma=check_vma, **specs)
    assert_same_bits(mapped(VALUES, IDS), unsharded[0])
    gradient = jax.jit(jax.grad(lambda values: exact.sum(mapped(values, IDS) ** 2)))(VALUES)
    assert_same_bits(gradient, unsharded[-1])


def test_under_shard_map_a_shared_table_takes_each_devices_ids():
    def local(table, ids):
        return exact.mean(exact.take(table, ids, 0, mode="clip"), 0, keepdims=True)

    mapped = jax.shard_map(local, mesh=mesh_of("Auto"), in_specs=(P(), P("x")), out_specs=P("x"))
    gradient = jax.jit(jax.grad(lambda table: mapped(table, IDS).sum()))(jnp.ones(8))
    assert gradient.tolist() == (np.bincount(IDS.clip(0, 7)) / 16).tolist()
