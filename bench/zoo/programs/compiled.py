"""Programs under torch.compile. They are shallow, since every run compiles them anew."""

import torch
from bench.zoo.programs.training import DEVICE, Training, descend, size, skewed
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy, interpolate, max_pool2d


def llama_compiled() -> Training:
    from bench.zoo.programs.language import decoder, predict_tokens

    return predict_tokens(torch.compile(decoder("Llama", 1)), 8, 2048)


def unet_compiled() -> Training:
    """Two levels, with reflection padding, bilinear resizing and a pooled context."""

    def block(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="reflect"), nn.ReLU())

    model = nn.ModuleList([block(3, 64), block(64, 128), block(256, 64), nn.Conv2d(64, 21, 1)])
    first, down, join, last = model
    side = size(224, 16)
    images = torch.randn(size(8, 2), 3, side, side)
    labels = torch.randint(21, (len(images), side, side))

    def loss() -> Tensor:
        fine = first(images)
        coarse = down(max_pool2d(fine, 2))
        context = adaptive_avg_pool2d(fine, 6)
        resized = [interpolate(x, (side, side), mode="bilinear") for x in (coarse, context)]
        return cross_entropy(last(join(torch.cat([fine, *resized], 1))), labels)

    return descend(model, torch.compile(loss))


def flex_attention() -> Training:
    """One layer of attention within a sliding window."""
    from torch.nn.attention import flex_attention as flex

    words, width, length = 4096, size(1024, 128), size(4096, 128)
    model = nn.ModuleList([nn.Embedding(words, width), nn.Linear(width, 3 * width), nn.Linear(width, words)])
    embed, project, decode = model
    tokens = skewed(words, size(16, 1), length + 1)

    def is_in_window(batch: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (query - key < 1024)

    mask = flex.create_block_mask(is_in_window, None, None, length, length, DEVICE)
    attend = torch.compile(flex.flex_attention)

    def loss() -> Tensor:
        query, key, value = project(embed(tokens[:, :-1])).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        mixed = attend(query, key, value, block_mask=mask).transpose(1, 2).flatten(2)
        return cross_entropy(decode(mixed).flatten(0, 1), tokens[:, 1:].flatten())

    return descend(model, loss, bfloat16=True)


def graphsage_compiled() -> Training:
    from bench.zoo.programs.graphs import NODES, classify_nodes, geometric, random_edges

    return classify_nodes(torch.compile(geometric().GraphSAGE(128, 256, 2, 40)), random_edges(NODES, 14))
