"""Time small CUDA calls from Python beside torch.sum. A call that need not wait may cost 3 times as much."""

import statistics
import sys
import time
from collections.abc import Callable

import torch

import samebits

LENGTH = 1000
BAR = 3.0


def microseconds(call: Callable[[], object]) -> float:
    """The median cost of one call in a batch, with the GPU's work finished."""
    batches = []
    for _ in range(15):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(200):
            call()
        torch.cuda.synchronize()
        batches.append((time.perf_counter() - start) / 200)
    return 1e6 * statistics.median(batches)


def main() -> int:
    x = torch.randn(LENGTH, device="cuda")
    keys = torch.randint(256, (LENGTH,), dtype=torch.uint8, device="cuda")
    calls: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
        "sum": lambda x, _: samebits.sum(x),
        "mean": lambda x, _: samebits.mean(x),
        "argmax": lambda x, _: samebits.argmax(x),
        "add_sum": lambda x, _: samebits.add_sum(x, x),
        "scatter": lambda x, keys: samebits.scatter(x, keys, 256, on_bad_index="drop"),
        "bincount": lambda _, keys: samebits.bincount(keys, minlength=256),
        "histogram": lambda x, _: samebits.histogram(x, 100, (-4, 4))[0],
    }
    peer = microseconds(lambda: torch.sum(x))
    print(f"{torch.cuda.get_device_name()}, {LENGTH} float32 elements; torch.sum takes {peer:.1f} us")
    worst = 0.0
    for name, call in calls.items():
        if not torch.equal(call(x, keys).cpu(), call(x.cpu(), keys.cpu())):
            sys.exit(f"{name} differs between the GPU and the CPU")
        cost = microseconds(lambda call=call: call(x, keys))
        worst = max(worst, cost / peer)
        print(f"{name:10} {cost:6.1f} us  {cost / peer:5.2f} x torch.sum  (bar {BAR})")
    return int(worst > BAR)


if __name__ == "__main__":
    sys.exit(main())
