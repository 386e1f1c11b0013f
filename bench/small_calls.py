"""Time small CUDA calls from Python beside torch.sum. A call that need not wait may cost 3 times as much."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from records import Record

import samebits

LENGTH = 1000
BAR = 3
CALLS: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "sum": lambda x, _: samebits.sum(x),
    "mean": lambda x, _: samebits.mean(x),
    "argmax": lambda x, _: samebits.argmax(x),
    "add_sum": lambda x, _: samebits.add_sum(x, x),
    "scatter": lambda x, keys: samebits.scatter(x, keys, 256, on_bad_index="drop"),
    "bincount": lambda _, keys: samebits.bincount(keys, minlength=256),
    "histogram": lambda x, _: samebits.histogram(x, 100, (-4, 4))[0],
}


def milliseconds(call: Callable[[], object]) -> float:
    """The median cost of one call in a batch, with the GPU's work finished."""
    batches = []
    for _ in range(15):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            call()
        torch.cuda.synchronize()
        batches.append((time.perf_counter() - start) / 200)
    return 1e3 * statistics.median(batches)


def main() -> None:
    x = torch.randn(LENGTH, device="cuda")
    keys = torch.randint(256, (LENGTH,), dtype=torch.uint8, device="cuda")
    peer = milliseconds(lambda: torch.sum(x))
    for name, call in CALLS.items():
        result = call(x, keys)
        Record(
            "calls",
            name,
            "",
            result.numel(),
            LENGTH,
            ours_ms=milliseconds(partial(call, x, keys)),
            peers_ms={"torch.sum": peer},
            correct=torch.equal(result.cpu(), call(x.cpu(), keys.cpu())),
            limit_ms=BAR * peer,
            bar=f"{BAR} x torch.sum",
        ).print()


if __name__ == "__main__":
    main()
