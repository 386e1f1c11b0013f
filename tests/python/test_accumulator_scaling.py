"""The examples of examples/scaling, in real processes on loopback. Each rank runs this file as a script."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import samebits

EXAMPLES = Path(__file__).parents[2] / "examples" / "scaling"


def wide_data():
    random = np.random.default_rng(3)
    return np.ldexp(random.standard_normal(6000), np.arange(6000) // 20 - 150), random.integers(0, 49, 6000)


def run_ranks(count, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    group = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(count),
        "LOCAL_RANK": "0",
    }
    loopback = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen(
            [sys.executable, *arguments],
            env={**os.environ, **group, **loopback, "RANK": str(rank)},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(count)
    ]
    try:
        printed = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0] * count
    return printed


def check_on_this_rank(backend):
    import torch.distributed as dist

    all_reduce = samebits.torch.all_reduce
    dist.init_process_group(backend)
    rank, ranks, device = dist.get_rank(), dist.get_world_size(), "cuda" if backend == "nccl" else "cpu"
    values, index = wide_data()
    # Once with the data shared out, and once with all of it on the last rank.
    for share in (np.array_split(np.arange(6000), ranks)[rank], slice(None if rank == ranks - 1 else 0)):
        for reduce in ("sum", "mean", "count", "min", "max"):
            totals = samebits.Accumulator(50, dtype=np.float64, reduce=reduce, device=device)
            totals.add(values[share], index[share])
            all_reduce(totals)
            expected = samebits.scatter(values, index, 50, reduce=reduce)
            assert totals.to("cpu").result().tobytes() == expected.tobytes()
    if ranks > 1:
        with pytest.raises(ValueError, match="differ in shape"):
            all_reduce(samebits.Accumulator(4 + rank, dtype=np.float64))
    dist.destroy_process_group()


@pytest.fixture(params=[("gloo", 2), pytest.param(("nccl", 1), marks=pytest.mark.cuda)], ids=["gloo", "nccl"])
def group(request):
    dist = pytest.importorskip("torch.distributed")
    if not dist.is_backend_available(request.param[0]):
        pytest.skip(f"this PyTorch has no {request.param[0]}")
    return request.param


def test_the_torch_example_prints_the_exact_totals(group):
    backend, count = group
    for rank, printed in enumerate(run_ranks(count, EXAMPLES / "torch_distributed.py", backend)):
        assert f"rank {rank} of {count}: [1000.0, 1000.0]" in printed


def test_torch_ranks_get_the_bits_of_one_call_or_all_get_the_error(group):
    backend, count = group
    run_ranks(count, __file__, backend)


def test_the_dask_example_prints_the_exact_totals():
    pytest.importorskip("distributed")
    assert run_ranks(1, EXAMPLES / "dask_cluster.py") == ["[1000. 1000.]\n"]


if __name__ == "__main__":
    check_on_this_rank(sys.argv[1])
