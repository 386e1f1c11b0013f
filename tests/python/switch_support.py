"""What the tests of the PyTorch switch share. Importing it skips them where there can be no switch."""

import contextlib

import pytest

import samebits

torch = pytest.importorskip("torch")
if not hasattr(torch.library, "get_kernel"):
    pytest.skip("the switch needs PyTorch 2.9", allow_module_level=True)
exact = samebits.torch.exact

# Added in float32, in this order or the reverse, they give 0.
TELLING = [3e9, 7, -3e9]


@contextlib.contextmanager
def deterministic_flag():
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextlib.contextmanager
def never_waiting(device):
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")


def gradient(function, x, grad):
    x = x.detach().requires_grad_()
    result = function(x)
    return torch.autograd.grad(result, x, grad.view(result.shape))[0]
