"""The kernels that Triton's interpreter runs also compile for a GPU, which takes no GPU."""

import pytest

import samebits
from samebits._raw_cells import RawCells

triton = pytest.importorskip("triton")
torch = pytest.importorskip("torch")


class AbsentGpu:
    def get_current_target(self):
        return triton.backends.compiler.GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        # Triton keeps its compiled kernels by device, and no real one has this number.
        return -1

    def get_current_stream(self, device):
        return 0


@pytest.mark.parametrize("exponent", [None, -2])
def test_offsets_orders_and_scopes_reach_the_ptx(exponent, monkeypatch):
    from triton_kernels import add_along_rows, add_in_every_shape

    monkeypatch.setattr(triton.runtime.driver, "_active", AbsentGpu())
    # Triton turns an argument of 1 into a constant, so one cell is a case of its own.
    for size in 1, 32:
        raw = RawCells._over(samebits.Cells(size, dtype="float32")._memory, "float32", exponent, on_gpu=True)
        ptx = add_along_rows.warmup(raw, 3, grid=(1,)).asm["ptx"]
        assert "atom.global.sys.acq_rel.add.u64" in ptx and ".gpu." not in ptx
    ptx = add_in_every_shape.warmup(raw, torch.int8, grid=(1,)).asm["ptx"]
    assert "atom.global.gpu.relaxed.add.u64" in ptx and "acq_rel" not in ptx
