"""Networks on graphs, point clouds and molecules."""

from itertools import pairwise
from typing import Any
from unittest import mock

import torch
from bench.zoo.programs.training import DEVICE, Training, descend, size
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

NODES = size(100_000, 200)


def geometric() -> Any:
    # It scripts a few helpers as it loads, which the latest PyTorch cannot do.
    with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
        import torch_geometric.nn

    return torch_geometric.nn


def random_edges(nodes: int, degree: float) -> Tensor:
    """Both ends of an edge favour some nodes mildly."""
    ranks = (torch.rand(2, round(degree * nodes), dtype=torch.float64) ** 2 * nodes).long()
    return torch.stack([torch.randperm(nodes)[end] for end in ranks])


def classify_nodes(model: nn.Module, edges: Tensor, nodes: int = NODES) -> Training:
    features, labels = torch.randn(nodes, 128), torch.randint(40, (nodes,))
    return descend(model, lambda: cross_entropy(model(features, edges), labels))


def gcn_sparse() -> Training:
    edges = random_edges(NODES, 14)
    adjacency = torch.sparse_coo_tensor(edges, torch.ones(edges.shape[1]), (NODES, NODES)).coalesce()
    return classify_nodes(geometric().GCN(128, 256, 3, 40, cached=True), adjacency.to_sparse_csr())


def gin() -> Training:
    """Classifies a batch of graphs of 25 nodes each."""
    layers, graphs = geometric(), size(4096, 4)
    graph = torch.arange(25 * graphs) // 25
    edges = (25 * torch.arange(graphs)[:, None] + torch.randint(25, (2, graphs, 100))).flatten(1)
    features, labels = torch.randn(len(graph), 32), torch.randint(10, (graphs,))
    model = layers.GIN(32, 256, 4, 10, norm="batch_norm")
    return descend(
        model, lambda: cross_entropy(layers.global_mean_pool(model(features, edges), graph), labels)
    )


def pna() -> Training:
    nodes = NODES // 2
    edges = random_edges(nodes, 8)
    model = geometric().PNA(
        128,
        128,
        2,
        40,
        aggregators=["mean", "min", "max", "std"],
        scalers=["identity", "amplification", "attenuation"],
        deg=edges[1].bincount(minlength=nodes).bincount(),
    )
    return classify_nodes(model, edges, nodes)


def dgcnn() -> Training:
    """Each layer finds every point's nearest neighbours anew."""
    clouds, points = size(16, 2), size(1024, 32)
    layers = nn.ModuleList(
        nn.Sequential(nn.Conv2d(2 * narrow, wide, 1, bias=False), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2))
        for narrow, wide in pairwise((3, 64, 64, 128, 256))
    )
    classify = nn.Linear(256, 40)
    positions, labels = torch.randn(clouds, points, 3), torch.randint(40, (clouds,))
    first_point = points * torch.arange(clouds)[:, None, None]

    def loss() -> Tensor:
        x = positions
        for layer in layers:
            nearest = torch.cdist(x, x).topk(20, largest=False).indices
            neighbours = x.flatten(0, 1)[first_point + nearest]
            centres = x[:, :, None].expand_as(neighbours)
            edges = torch.cat([neighbours - centres, centres], 3).permute(0, 3, 1, 2)
            x = layer(edges).max(3).values.transpose(1, 2)
        return cross_entropy(classify(x.max(1).values), labels)

    return descend(nn.ModuleList([layers, classify]), loss)


def e3nn() -> Training:
    """An equivariant convolution over molecules. The loss on the forces needs a second backward pass."""
    molecule = torch.arange(20 * size(128, 2)) // 20
    kinds, positions = torch.randint_like(molecule, 10), 2 * torch.randn(len(molecule), 3)
    sender, receiver = (molecule[:, None] == molecule).fill_diagonal_(False).nonzero().T
    centres, forces = torch.linspace(0, 8, 16), torch.randn_like(positions)
    # e3nn works out its constants as it loads and builds, and expects the CPU for that.
    with torch.device("cpu"):
        from e3nn import o3
        from e3nn.nn import FullyConnectedNet

        harmonics, hidden = o3.Irreps.spherical_harmonics(2), o3.Irreps("32x0e + 16x1o + 8x2e")
        product = o3.FullyConnectedTensorProduct("32x0e", harmonics, hidden, shared_weights=False)
        radial = FullyConnectedNet([16, 64, product.weight_numel], torch.nn.functional.silu)
        embed, read_out = nn.Embedding(10, 32), o3.FullyConnectedTensorProduct(hidden, hidden, "0e")

    def loss() -> Tensor:
        at = positions.clone().requires_grad_()
        bonds = at[receiver] - at[sender]
        weights = radial((bonds.norm(dim=1, keepdim=True) - centres).square().neg().exp())
        messages = product(embed(kinds)[sender], o3.spherical_harmonics(harmonics, bonds, True), weights)
        atoms = torch.zeros(len(at), hidden.dim, device=DEVICE).index_add_(0, receiver, messages) / 19**0.5
        (slope,) = torch.autograd.grad(read_out(atoms, atoms).sum(), at, create_graph=True)
        return mse_loss(-slope, forces)

    return descend(nn.ModuleList([embed, radial, product, read_out]), loss)
