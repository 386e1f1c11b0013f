"""worker MODE trains the zoo's programs for compare.py: a line of JSON in, and one out."""

import gc
import json
import os
import sys
import time
import traceback
import warnings
from typing import Any

import torch
from bench.zoo.programs.training import DEVICE, Training, start


class Trainer:
    """Each method is a request."""

    training: Training

    def start(self, name: str) -> dict[str, Any]:
        self.training = start(name)
        return {"tunes": torch.backends.cudnn.benchmark}

    def train(self, steps: int) -> dict[str, Any]:
        losses, milliseconds = [], []
        for _ in range(steps):
            began = time.perf_counter()
            # Reading the loss waits for the whole step, which is on one stream.
            losses.append(self.training.step().item())
            milliseconds.append(1e3 * (time.perf_counter() - began))
        return {"losses": losses, "milliseconds": milliseconds}

    def weigh(self) -> dict[str, Any]:
        peak = torch.cuda.max_memory_allocated() if DEVICE == "cuda" else 0
        return {"weights": self.training.digest(), "peak_bytes": peak}

    def clear(self) -> dict[str, Any]:
        vars(self).clear()
        torch.compiler.reset()
        gc.collect()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        return {}


def main(mode: str) -> None:
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if mode == "flag":
        torch.use_deterministic_algorithms(True)
    if mode == "switch":
        import samebits.torch

        # The switch names the zoo's Triton kernel, rightly, and would otherwise stop it from being timed.
        samebits.torch.enable(strict=True, allow=["add_rows"])
    trainer = Trainer()
    for line in sys.stdin:
        request, *arguments = json.loads(line)
        with warnings.catch_warnings(record=True) as caught:
            try:
                answer = getattr(trainer, request)(*arguments)
            except Exception as error:
                traceback.print_exc()
                answer = {"error": f"{type(error).__name__}: {error}"}
        answer["warnings"] = [f"{each.category.__module__}: {each.message}" for each in caught]
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
