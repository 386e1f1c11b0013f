"""DLRM: bags of embeddings, their products in pairs, and two small networks."""

import torch
from bench.zoo.programs.training import Training, descend, size, skewed
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

TABLES = 8
WIDTH = 64
BAG = 20


def _dlrm(sparse: bool) -> Training:
    rows, batch = size(200_000, 100), size(16_384, 8)
    tables = nn.ModuleList(nn.EmbeddingBag(rows, WIDTH, mode="sum", sparse=sparse) for _ in range(TABLES))
    for table in tables:
        nn.init.normal_(table.weight, std=0.05)
    left, right = torch.tril_indices(TABLES + 1, TABLES + 1, -1)
    bottom = nn.Sequential(nn.Linear(13, 512), nn.ReLU(), nn.Linear(512, WIDTH), nn.ReLU())
    top = nn.Sequential(nn.Linear(WIDTH + len(left), 512), nn.ReLU(), nn.Linear(512, 1), nn.Flatten(0))
    numbers, clicks = torch.rand(batch, 13), torch.randint(2, (batch,)).float()
    items, offsets = skewed(rows, TABLES, BAG * batch), BAG * torch.arange(batch)

    def loss() -> Tensor:
        dense = bottom(numbers)
        bags = [table(chosen, offsets) for table, chosen in zip(tables, items, strict=True)]
        features = torch.stack([dense, *bags], 1)
        pairs = (features @ features.mT)[:, left, right]
        return binary_cross_entropy_with_logits(top(torch.cat([dense, pairs], 1)), clicks)

    model = nn.ModuleList([tables, bottom, top])
    return descend(model, loss, torch.optim.SGD(model.parameters(), lr=0.1))


def dlrm() -> Training:
    return _dlrm(sparse=False)


def dlrm_sparse() -> Training:
    return _dlrm(sparse=True)
