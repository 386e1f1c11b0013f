"""Writes one thread's trace. launch/trace_format.py describes it."""

import hashlib
import itertools
import multiprocessing
import os
import sys
import threading
import time
import traceback
from array import array
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor

from samebits import _core
from samebits import _torch_private as private
from samebits.launch import trace_format
from samebits.launch.trace_format import FIELDS, HASH, HELPER, LEADER, OUTPUT, RECORD_BYTES, ROLES, TABLE
from samebits.torch._trace.memory import UNSOUND, WRITER, packed

# Records wait for their hashes from a GPU until there are this many, or for this long.
_MOST_WAITING = 2**14
_LONGEST_WAIT_NS = 250_000_000
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")


def _identity() -> tuple[str, str]:
    """The kind of this thread's trace, and who it is, in words that hold for both runs."""
    process = multiprocessing.current_process()
    who, is_helper = [os.path.basename(sys.argv[0])[:40] if sys.argv[0] != "-c" else "python -c"], True
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        who.append(f"rank {torch.distributed.get_rank()}")
    else:
        who += [f"rank {os.environ[name][:8]}" for name in _RANK_VARIABLES if name in os.environ][:1]
    if (worker := torch.utils.data.get_worker_info()) is not None:
        who.append(f"loader worker {worker.id}")
    elif process.name == "MainProcess":
        is_helper = False
    elif process.daemon or multiprocessing.parent_process() is None or _is_in_executor():
        # A spawned process has no parent while it imports the main module, and no purpose yet.
        who.append("a worker")
    else:
        who.append(process.name[:20])
        is_helper = False
    if threading.current_thread() is not threading.main_thread():
        who.append("a thread")
        is_helper = True
    return HELPER if is_helper else LEADER, ", ".join(who)


def _is_in_executor() -> bool:
    """The workers of concurrent.futures and of joblib are no daemons, but both run this function."""
    return any(frame.f_code.co_name == "_process_worker" for frame, _ in traceback.walk_stack(None))


def _create(folder: Path) -> BinaryIO:
    kind, who = _identity()
    name = f"{kind}.{quote(who, errors='replace')[:200]}"
    for number in itertools.count():
        try:
            return open(folder / f"{name}.{number}", "xb")
        except FileExistsError:
            continue
    raise AssertionError


def hash_of(numbers: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(numbers).encode(), digest_size=8).digest(), signed=True)


class Recorder:
    def __init__(self, folder: Path) -> None:
        self._file = _create(folder)
        self._file.write(bytes(RECORD_BYTES))
        self._file.flush()
        self._records = array("q")
        self._gpus: dict[int, _core.GpuHashes] = {}
        # When the oldest record that waits for a GPU was made.
        self._waiting_since = 0
        # The process's exit flushes the recorders of threads that are still running.
        self._lock = threading.RLock()

    def note_number(self, step: int, site: int, number: int) -> None:
        with self._lock:
            if len(self._records) == FIELDS * _MOST_WAITING:
                self.flush()
            self._records.extend((step, site << 32, number, time.monotonic_ns()))

    def note_tensors(self, site: int, *groups: tuple[int, list[Tensor]]) -> None:
        """Each group is a step and its tensors. All on one GPU share a launch."""
        records, now, threads = self._records, time.monotonic_ns(), torch.get_num_threads()
        requests: dict[int, list[int]] = {}
        copies = []
        with self._lock:
            for step, tensors in groups:
                role = step % ROLES
                for tensor in tensors:
                    storage = tensor.untyped_storage()
                    writer = getattr(storage, WRITER, 0)
                    if writer == UNSOUND:
                        continue
                    if role == OUTPUT:
                        setattr(storage, WRITER, site)
                    if len(records) == FIELDS * _MOST_WAITING:
                        self._launch(requests, now)
                        self.flush()
                    found = hash(tensor.shape)
                    # Sharded training frees the memory of tensors that it keeps.
                    if role != TABLE and tensor.nbytes and storage.data_ptr():
                        if not tensor.is_contiguous():
                            copies.append(tensor := packed(tensor))
                        if tensor.is_cuda:
                            request = tensor.data_ptr(), tensor.nbytes, len(records) // FIELDS
                            requests.setdefault(tensor.get_device(), []).extend(request)
                        else:
                            found ^= _core.hash_on_cpu(tensor.data_ptr(), tensor.nbytes, threads)
                    records.extend((step, site << 32 | writer, found, now))
            if requests:
                self._launch(requests, now)
            if not self._waiting_since or now - self._waiting_since > _LONGEST_WAIT_NS:
                self.flush()

    def _launch(self, requests: dict[int, list[int]], now: int) -> None:
        for device, ranges in requests.items():
            if device not in self._gpus:
                if not _core.built_with_cuda():
                    raise RuntimeError(
                        "samebits was built without CUDA, so diff cannot hash tensors on a GPU"
                    )
                self._gpus[device] = _core.GpuHashes(device, _MOST_WAITING)
            self._gpus[device].take(ranges, private.current_stream(device))
            if not self._waiting_since:
                self._waiting_since = now
                os.pwrite(self._file.fileno(), trace_format.WAITING, 0)
        requests.clear()

    def flush(self) -> None:
        """Waits for the GPUs, if records do."""
        with self._lock:
            records = self._records
            for gpu in self._gpus.values() if self._waiting_since else ():
                from_gpu = np.frombuffer(gpu.collect(len(records) // FIELDS), np.int64)
                np.frombuffer(records, np.int64)[HASH::FIELDS] ^= from_gpu
            self._file.write(records)
            self._file.flush()
            del records[:]
            if self._waiting_since:
                self._waiting_since = 0
                os.pwrite(self._file.fileno(), trace_format.SETTLED, 0)

    def close(self) -> None:
        self.flush()
        self._file.close()
