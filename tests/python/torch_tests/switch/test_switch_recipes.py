"""The recipes of docs/torch.md run as they are shown, sum exactly, and repeat."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import switch_support  # noqa: F401

PAGE = (Path(__file__).parents[4] / "docs" / "torch.md").read_text()
RECIPES = re.findall(r"```python\n(.*?)```", PAGE.partition("### Recipes")[2].partition("\n### ")[0], re.S)
TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node"

MY_PROJECT = """
import atexit, hashlib, os, torch

rows = torch.randint(9, (16, 2000), generator=torch.Generator().manual_seed(0))
dataset = [{"tokens": row} for row in rows]

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.probe = torch.nn.Parameter(torch.randn(9, 8)), torch.nn.Parameter(torch.zeros(1))
        self.register_buffer("telling", torch.tensor([3e9, 7, -3e9]))
        atexit.register(self.show)

    def forward(self, tokens):
        # The probe's gradient is 7 if it is exact, and otherwise 0.
        probed = (self.probe.index_select(0, tokens.new_zeros(3)) * self.telling).sum()
        rows = self.table.index_select(0, tokens.flatten())
        return {"loss": probed + (rows * torch.randn_like(rows)).sin().mean()}

    def show(self):
        digest = hashlib.sha1(self.table.detach().cpu().numpy()).hexdigest()
        os.write(1, f"\\ntrained {self.probe.item() < 0} {digest}\\n".encode())

make_model = Model

def make_lightning_module():
    import lightning

    class Module(Model, lightning.LightningModule):
        def training_step(self, batch):
            return self(**batch)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    return Module()
"""


@pytest.mark.parametrize("library", ["transformers", "lightning", "torch.distributed"])
def test_a_recipe_trains_with_exact_gradients(library, device, tmp_path):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    (recipe,) = [code for code in RECIPES if library in code]
    (tmp_path / "train.py").write_text(recipe)
    (tmp_path / "my_project.py").write_text(MY_PROJECT)
    ranks = 2 if library == "torch.distributed" and device == "cpu" else 1
    command = [
        sys.executable,
        *([*TORCHRUN, str(ranks)] if library == "torch.distributed" else []),
        "train.py",
    ]
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "0" if device == "cuda" else ""}
    results = []
    # Only a GPU would vary from run to run.
    runs = 2 if device == "cuda" else 1
    for _ in range(runs):
        ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=variables)
        assert ended.returncode == 0 and "may vary" not in ended.stderr, ended.stderr
        results += re.findall(r"^trained (\w+) (\w+)$", ended.stdout, re.M)
    assert results == [("True", results[0][1])] * (runs * ranks)
