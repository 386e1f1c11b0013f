"""A tracer cannot see a plain call, so the call must refuse, with advice that works."""

import numpy as np
import pytest

import samebits


def tracers(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    return {
        "make_fx": lambda f, x: make_fx(f)(x),
        "before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
        "jit": torch.jit._trace.trace,
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tracer", ["make_fx", "before dispatch", "jit"])
def test_pytorchs_tracers_are_refused_and_can_record_the_operators(tracer):
    torch = pytest.importorskip("torch")
    trace, x, index = tracers(torch)[tracer], torch.ones(3), torch.tensor([0, 0, 0])
    totals = samebits.Accumulator(1, dtype="f4")
    for call in samebits.sum, lambda v: samebits.histogram(v, 2)[0], lambda v: totals.add(v):
        with pytest.raises(RuntimeError, match=r"tracing.*samebits\.torch"):
            trace(lambda v: call(v), x)  # noqa: B023
    graph = trace(lambda v: samebits.torch.index_add(torch.zeros(1), 0, index, v), x)
    assert graph(torch.tensor([1e8, 3, -1e8])).item() == 3


def test_a_mode_that_only_watches_is_no_tracer():
    torch = pytest.importorskip("torch")
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False):
        assert samebits.sum(torch.ones(3)).item() == 3


def test_the_advice_under_jax_grad_works():
    jax = pytest.importorskip("jax")
    x = jax.numpy.float32([1e8, 3, -1e8])
    with pytest.raises(TypeError, match=r"pure_callback on jax\.lax\.stop_gradient\(x\)"):
        jax.grad(samebits.sum)(x)

    def scaled(x):
        return x[0] * jax.pure_callback(lambda x: samebits.sum(np.asarray(x)), x[0], jax.lax.stop_gradient(x))

    assert jax.grad(scaled)(x).tolist() == [3, 0, 0]


def test_jax_before_0_8_keeps_enable_x64_elsewhere(monkeypatch):
    jax = pytest.importorskip("jax")
    monkeypatch.setattr("jax.experimental.enable_x64", jax.enable_x64, raising=False)
    monkeypatch.delattr(jax, "enable_x64")
    monkeypatch.setattr(samebits._libraries, "_libraries", {})
    monkeypatch.setattr(samebits._libraries, "_library_by_type", {})
    assert samebits.sum(jax.numpy.ones(3), dtype="f8").dtype == np.float64
