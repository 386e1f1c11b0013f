"""What the tests of the PyTorch switch share. Importing it skips them where there can be no switch."""

import contextlib
import subprocess
import sys
import textwrap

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


def telling(device="cpu"):
    """One zero, three values, and the index that sends them all there."""
    values = torch.tensor(TELLING, device=device)
    return values.new_zeros(1), values, torch.zeros(3, dtype=torch.int64, device=device)


def seven():
    zero, values, index = telling()
    return zero.index_add(0, index, values).item()


SEVEN = """
import torch
def seven():
    return torch.zeros(1).index_add(0, torch.tensor([0, 0, 0]), torch.tensor([3e9, 7, -3e9])).item()
"""


def run_program(folder, text, *command, **options):
    """Runs it as a file, after a definition of `seven`. It must succeed."""
    path = folder / "program.py"
    path.write_text(SEVEN + textwrap.dedent(text))
    ended = subprocess.run(
        [sys.executable, *command, path], capture_output=True, text=True, cwd=folder, **options
    )
    assert ended.returncode == 0, ended.stderr
    return ended


def outcome(function, *args):
    try:
        return function(*args)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        return type(error), str(error).splitlines()[0]
