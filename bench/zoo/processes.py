"""The processes that train for compare.py, and how some of them get the machine to themselves."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from samebits.launch import children

MODES = ("default", "flag", "switch", "run", "diff")
CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")

_living: set["Worker"] = set()
# Held while some workers run alone. No worker starts or ends meanwhile.
_turn = threading.Lock()


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, mode: str, cache: Path, log: Path, patience: float) -> None:
        command = [sys.executable, "-m", "bench.zoo.worker", mode]
        if mode == "run":
            command[:0] = [sys.executable, "-m", "samebits", "run", "--report", f"{log}.json", "--"]
        # Workers run side by side, so each keeps to one core.
        settings = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        settings |= {name: str(cache / name.lower()) for name in CACHES}
        if mode == "flag":
            settings["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        if mode == "diff":
            cache.mkdir(parents=True, exist_ok=True)
            settings |= children.after_torch(
                os.environ, children.TRACE, folder=str(cache), fills_with_nan=True
            )
        self.warnings: list[str] = []
        self._patience = patience
        with _turn, open(f"{log}.log", "w") as errors:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                env=os.environ | settings,
                process_group=0,
            )
            _living.add(self)

    @property
    def is_alive(self) -> bool:
        return self in _living

    def ask(self, *request: object) -> dict[str, Any]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        with contextlib.suppress(BrokenPipeError):
            requests.write(json.dumps(request).encode() + b"\n")
        if not select.select([answers], [], [], self._patience)[0]:
            self.signal(signal.SIGKILL)
            raise WorkerError(f"no answer in {self._patience:g} s")
        if not (line := answers.readline()):
            raise WorkerError("the process ended")
        answer: dict[str, Any] = json.loads(line)
        self.warnings += answer["warnings"]
        if "error" in answer:
            raise WorkerError(answer["error"])
        return answer

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def close(self) -> None:
        if self.is_alive:
            self._process.communicate()
            with _turn:
                _living.remove(self)


@contextlib.contextmanager
def alone(workers: Collection[Worker]) -> Iterator[None]:
    """Pause all other workers, wherever they are. What they have queued on the GPU ends within a step."""
    with _turn:
        others = _living.difference(workers)
        try:
            for worker in others:
                worker.signal(signal.SIGSTOP)
            yield
        finally:
            for worker in others:
                worker.signal(signal.SIGCONT)
