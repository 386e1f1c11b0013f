"""Train a two-layer graph network twice with PyTorch's index_add_ and twice with samebits.

The graph's degrees are skewed, so many messages meet at a few nodes. On a GPU, PyTorch adds them in whatever
order its threads arrive, and two runs end with different weights. With samebits they end with the same bits.

    python examples/python/graph_network.py [--device cpu] [--nodes N] [--edges N] [--steps N]
"""

import argparse
import hashlib
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import samebits.torch

FEATURES = 128
CLASSES = 16


@dataclass
class Graph:
    senders: Tensor
    receivers: Tensor
    in_degrees: Tensor
    features: Tensor
    labels: Tensor


def generate_graph(nodes: int, edges: int, device: str) -> Graph:
    """Both ends of an edge follow Zipf's law, each over its own shuffle of the nodes."""
    random = torch.Generator().manual_seed(0)

    def skewed_nodes() -> Tensor:
        ranks = (nodes + 1) ** torch.rand(edges, generator=random, dtype=torch.float64)
        return torch.randperm(nodes, generator=random)[ranks.long().clamp(1, nodes) - 1].to(device)

    senders, receivers = skewed_nodes(), skewed_nodes()
    features = torch.randn(nodes, FEATURES, generator=random).to(device)
    in_degrees = samebits.torch.bincount(receivers, minlength=nodes).clamp(min=1).unsqueeze(1)
    return Graph(senders, receivers, in_degrees, features, labels=features[:, :CLASSES].argmax(1))


def sum_messages_with_pytorch(x: Tensor, graph: Graph) -> Tensor:
    messages = torch.index_select(x, 0, graph.senders)
    return torch.zeros_like(x).index_add_(0, graph.receivers, messages)


def sum_messages_with_samebits(x: Tensor, graph: Graph) -> Tensor:
    # index_select changes too, because its backward pass is a scatter-add.
    messages = samebits.torch.index_select(x, 0, graph.senders)
    return samebits.torch.index_add(torch.zeros_like(x), 0, graph.receivers, messages)


def train(graph: Graph, sum_messages: Callable[[Tensor, Graph], Tensor], steps: int) -> str:
    torch.manual_seed(0)
    layers = torch.nn.ModuleList([torch.nn.Linear(FEATURES, FEATURES), torch.nn.Linear(FEATURES, CLASSES)])
    layers.to(graph.features.device)
    optimizer = torch.optim.Adam(layers.parameters(), lr=0.01)

    def convolve(x: Tensor) -> Tensor:
        return x + sum_messages(x, graph) / graph.in_degrees

    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        hidden = convolve(layers[0](graph.features)).relu()
        loss = torch.nn.functional.cross_entropy(convolve(layers[1](hidden)), graph.labels)
        loss.backward()
        optimizer.step()
        last_loss = loss.item()  # waits for the GPU
        seconds.append(time.perf_counter() - start)

    weights = torch.nn.utils.parameters_to_vector(layers.parameters()).detach().cpu().numpy()
    digest = hashlib.sha256(weights.tobytes()).hexdigest()[:16]
    return f"weights {digest}  loss {last_loss:.4f}  {1000 * statistics.median(seconds):.2f} ms per step"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--nodes", type=positive, help="default: 2^17 on a GPU, 2^13 on the CPU")
    parser.add_argument("--edges", type=positive, help="default: 16 for each node")
    parser.add_argument("--steps", type=positive, default=20)
    options = parser.parse_args()
    nodes = options.nodes or (2**13 if options.device == "cpu" else 2**17)
    graph = generate_graph(nodes, options.edges or 16 * nodes, options.device)

    print(
        f"{nodes:,} nodes, {len(graph.senders):,} edges, "
        f"largest in-degree {int(graph.in_degrees.max()):,}, on {options.device}"
    )
    for name, sum_messages in (
        ("PyTorch", sum_messages_with_pytorch),
        ("samebits", sum_messages_with_samebits),
    ):
        for run in 1, 2:
            print(f"{name:8} run {run}  {train(graph, sum_messages, options.steps)}")


if __name__ == "__main__":
    main()
