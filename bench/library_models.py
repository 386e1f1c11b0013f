"""Unchanged models of PyTorch Geometric and transformers, with random weights and a batch for each."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import Tensor

# A model, and a function that gives its loss.
Training = tuple[torch.nn.Module, Callable[[], Tensor]]

LARGE_GRAPH = 169_343, 2_315_598
SMALL_GRAPH = 2_708, 10_556


def _geometric() -> Any:
    # It scripts a few helpers as it loads, which the latest PyTorch cannot do.
    with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
        import torch_geometric.nn

    return torch_geometric.nn


def graph_network(name: str, size: tuple[int, int], device: str, compiled: bool = False) -> Training:
    """Three layers, 256 wide. Both ends of an edge favour some nodes mildly."""
    nodes, edges = size
    ranks = (torch.rand(2, edges, device=device, dtype=torch.float64) ** 2 * nodes).long()
    edge_index = torch.stack([torch.randperm(nodes, device=device)[end] for end in ranks])
    features, labels = torch.randn(nodes, 128, device=device), torch.randint(40, (nodes,), device=device)
    model = getattr(_geometric(), name)(128, 256, 3, 40, **({"heads": 4} if name == "GAT" else {})).to(device)
    forward = torch.compile(model) if compiled else model
    return model, lambda: torch.nn.functional.cross_entropy(forward(features, edge_index), labels)


def schnet(device: str) -> Training:
    """256 molecules of 30 atoms. The loss is on the forces, so it needs a second backward pass."""
    molecule = torch.arange(256 * 30, device=device) // 30
    kinds, positions = torch.randint_like(molecule, 1, 10), 2 * torch.randn(len(molecule), 3, device=device)
    pairs = (molecule[:, None] == molecule).fill_diagonal_(False).nonzero().T.contiguous()

    def neighbours(at: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        return pairs, (at[pairs[0]] - at[pairs[1]]).norm(dim=-1)

    model = _geometric().SchNet(interaction_graph=neighbours).to(device)

    def loss() -> Tensor:
        at = positions.clone().requires_grad_()
        energy = model(kinds, at, molecule)
        (forces,) = torch.autograd.grad(energy.sum(), at, create_graph=True)
        return energy.square().mean() + forces.square().mean()

    return model, loss


def _transformer(kind: str, family: str, device: str, **options: Any) -> Any:
    import transformers

    # Fused attention varies in its backward pass, and is not ours to replace.
    config = getattr(transformers, f"{family}Config")(attn_implementation="eager", **options)
    with torch.device(device):
        return getattr(transformers, family + kind)(config).to(device).train()


def mixtral(device: str) -> Training:
    sizes = {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 2}
    model = _transformer("ForCausalLM", "Mixtral", device, num_attention_heads=16, **sizes).bfloat16()
    tokens = torch.randint(32_000, (8, 512), device=device)
    return model, lambda: model(tokens, labels=tokens, use_cache=False).loss


def rt_detr(device: str) -> Training:
    model, images = (
        _transformer("ForObjectDetection", "RTDetr", device, num_labels=80),
        torch.rand(4, 3, 640, 640),
    )
    images = images.to(device)
    labels = [
        {
            "class_labels": torch.randint(80, (8,), device=device),
            "boxes": 0.2 + 0.3 * torch.rand(8, 4, device=device),
        }
        for _ in images
    ]
    return model, lambda: model(images, labels=labels).loss


def segformer(device: str) -> Training:
    model = _transformer("ForSemanticSegmentation", "Segformer", device, num_labels=150)
    images, labels = (
        torch.rand(8, 3, 512, 512, device=device),
        torch.randint(150, (8, 512, 512), device=device),
    )
    return model, lambda: model(images, labels=labels).loss
