"""Builds torch_extension.cu, and calls it for each float type."""

from pathlib import Path

import torch
from torch.utils.cpp_extension import load

import samebits

source = str(Path(__file__).with_suffix(".cu"))
load("repeatable", [source], extra_include_paths=[samebits.get_include()], is_python_module=False)

index = torch.zeros(3, dtype=torch.int64, device="cuda")
for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float64:
    large = torch.finfo(dtype).max
    out = torch.ones(2, dtype=dtype, device="cuda")
    torch.ops.repeatable.add_at(out, index, torch.tensor([large, 7, -large], dtype=dtype, device="cuda"))
    print(out.tolist())  # [8.0, 1.0]
