"""`mean_hook` and `Gradients`. The same processes serve every test, which gives them a function."""

import copy
import multiprocessing.connection
import os
import pickle
import runpy
import subprocess
import sys
import traceback
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np
import oracle
import pytest

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn.parallel import DistributedDataParallel  # noqa: E402

import samebits.torch  # noqa: E402
from samebits.torch import Gradients, mean_hook  # noqa: E402
from samebits.torch._ranks import gradients as gradients_module  # noqa: E402

EXAMPLE = Path(__file__).parents[3] / "examples" / "scaling" / "data_parallel.py"
TYPES = {
    torch.float32: np.float32,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float16: np.float16,
    torch.float64: np.float64,
}
# Their mean is 1, and a float32 sum in their order gives 0.
TELLING = (1e8, 3.0, -1e8)


def serve(connection):
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    while True:
        backend, store, rank, count, function, arguments = connection.recv()
        try:
            dist.init_process_group(backend, f"file://{store}", world_size=count, rank=rank)
            answer = function(rank, *arguments)
            dist.barrier()
            dist.destroy_process_group()
            connection.send((answer, None))
        except BaseException:
            connection.send((None, traceback.format_exc()))


@pytest.fixture(scope="module")
def on_ranks(tmp_path_factory):
    """Calls function(rank, *arguments) on `count` ranks, and gives what each returned."""
    context = multiprocessing.get_context("forkserver")
    # Optimizers import the compiler, which takes as long as PyTorch itself.
    context.set_forkserver_preload(["torch._dynamo", "samebits.torch", "pytest"])
    servers = {}

    def start():
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs,), daemon=True)
        process.start()
        return ours, process

    def stop():
        while servers:
            servers.popitem()[1][1].kill()

    def call(count, function, *arguments, backend="gloo"):
        store = tmp_path_factory.mktemp("ranks") / "store"
        servers.update({rank: start() for rank in range(len(servers), count)})
        for rank in range(count):
            servers[rank][0].send((backend, store, rank, count, function, arguments))
        waiting, answers = {servers[rank][0]: rank for rank in range(count)}, [None] * count
        try:
            while waiting:
                ready = multiprocessing.connection.wait(waiting, 240)
                assert ready, f"ranks {list(waiting.values())} hang"
                rank = waiting.pop(ready[0])
                answers[rank], failure = ready[0].recv()
                assert failure is None, f"rank {rank}: {failure}"
        except BaseException:
            stop()
            raise
        return answers

    yield call
    stop()


@pytest.fixture(
    params=[
        pytest.param((3, "cpu", "gloo"), id="cpu"),
        pytest.param((3, "cuda", "gloo"), id="cuda-gloo", marks=pytest.mark.cuda),
        pytest.param((1, "cuda", "nccl"), id="cuda-nccl", marks=pytest.mark.cuda),
    ]
)
def layout(request):
    """NCCL refuses two ranks on one GPU."""
    return request.param


def terms(rows, dtype):
    """Wide values, whose first columns overflow a plain sum, underflow a division, or are not finite."""
    random, limits = np.random.default_rng(rows), torch.finfo(dtype)
    x = torch.tensor(np.ldexp(random.standard_normal((rows, 50)), random.integers(-12, 12, (rows, 50))))
    x[:, 0], x[:, 1], x[-1, 2], x[0, 3] = limits.max, limits.tiny * limits.eps, torch.inf, torch.nan
    return x.to(dtype)


def assert_is_mean(found, rows):
    kind = TYPES[rows.dtype]
    expected = oracle.reduce_axes(rows.double().numpy(), "mean", (0,), dtype=kind)
    assert found.dtype == rows.dtype
    np.testing.assert_array_equal(found.double().cpu().numpy(), expected.astype(np.float64))


class Given(nn.Module):
    """Its gradients are the numbers that it is given."""

    def __init__(self, dtype=torch.float32, device="cpu", sizes=(1, 30, 19)):
        super().__init__()
        self.parts = nn.ParameterList(torch.zeros(size, dtype=dtype, device=device) for size in sizes)

    def forward(self, numbers):
        weights = torch.cat(list(self.parts))
        return (weights * numbers.to(weights.device)).sum()

    def gradient(self):
        return torch.cat([part.grad for part in self.parts])


def hooked(model, **options):
    wrapped = DistributedDataParallel(model, **options)
    wrapped.register_comm_hook(None, mean_hook)
    return wrapped


def check_hook_means(rank, device):
    for dtype in TYPES:
        rows = terms(dist.get_world_size(), dtype)
        for options in ({}, {"bucket_cap_mb": 1e-6, "gradient_as_bucket_view": True}, {"static_graph": True}):
            model = hooked(Given(dtype, device), **options)
            # DDP rebuilds its buckets after the first step.
            for _ in range(3):
                model.zero_grad()
                model(rows[rank]).backward()
                assert_is_mean(model.module.gradient(), rows)


def test_the_hook_gives_the_exact_mean_in_any_buckets(on_ranks, layout):
    count, device, backend = layout
    on_ranks(count, check_hook_means, device, backend=backend)


def check_gradients_means(rank, device):
    # On three ranks, the last piece then leaves one an empty share.
    gradients_module._LONGEST_SHARE = 8
    count = dist.get_world_size()
    for dtype in TYPES:
        model = Given(dtype, device)
        gradients = Gradients(model.parameters())
        # Few micro-batches, and then enough for running totals: dealt in turn, and all to the last rank.
        for rows, is_even in ((terms(2, dtype), True), (terms(29, dtype), True), (terms(11, dtype), False)):
            model.zero_grad()
            for row in rows[rank::count] if is_even else rows.flip(0)[: 11 * (rank == count - 1)]:
                model(row).backward()
                gradients.add()
                assert all(part.grad is None for part in model.parts)
            gradients.finish()
            assert_is_mean(model.gradient(), rows)
    gradients_module._LONGEST_SHARE = 2**24


def test_gradients_gives_the_exact_mean_however_micro_batches_are_dealt(on_ranks, layout):
    count, device, backend = layout
    on_ranks(count, check_gradients_means, device, backend=backend)


def train_example(rank, steps, device, checkpoint=None):
    with samebits.torch.exact(strict=True):
        return runpy.run_path(str(EXAMPLE))["train"](steps, device, checkpoint)


def test_a_transformer_ends_the_same_on_any_number_of_ranks_and_after_a_resume(on_ranks, device, tmp_path):
    digests = [digest for count in (1, 2, 3, 4) for digest in on_ranks(count, train_example, 2, device)]
    (halfway,) = set(on_ranks(3, train_example, 1, device, tmp_path / "saved"))
    digests += on_ranks(2, train_example, 2, device, tmp_path / "saved")
    assert len(set(digests)) == 1 and halfway not in digests


def test_the_example_prints_the_same_alone_and_under_torchrun(device):
    ranks = 2 if device == "cpu" else 1
    torchrun = f"-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node {ranks}"
    alone, together = (
        subprocess.check_output(
            [sys.executable, *launcher.split(), EXAMPLE, "--steps", "1", "--device", device],
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
            text=True,
            timeout=300,
        )
        for launcher in ("", torchrun)
    )
    assert alone.startswith("weights ") and together.count(alone) == ranks


def train_with_ddp(rank, device, bucket_size, resumes):
    """The switch supplies the hook."""
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True).to(device)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    with samebits.torch.exact(strict=True):
        for step in range(4):
            if step == 0 or (resumes and step == 2):
                model = DistributedDataParallel(copy.deepcopy(layer), bucket_cap_mb=bucket_size)
                layer, optimizer = model.module, torch.optim.SGD(model.parameters(), lr=0.1)
            torch.manual_seed(10 * step + rank)
            optimizer.zero_grad()
            model(torch.randn(2, 8, 16).to(device)).sin().sum().backward()
            optimizer.step()
    return nn.utils.parameters_to_vector(layer.parameters()).numpy(force=True).tobytes()


def test_bucket_sizes_and_resuming_change_nothing_under_the_switch(on_ranks, device):
    ways = ((25, False), (0.001, False), (25, True))
    assert len({weights for way in ways for weights in on_ranks(3, train_with_ddp, device, *way)}) == 1


def check_adoption(rank):
    def gradient_of(model):
        model.zero_grad()
        model(torch.tensor(TELLING[rank])).backward()
        return set(model.module.gradient().tolist())

    def keep_own(state, bucket):
        done = torch.futures.Future()
        done.set_result(bucket.buffer().fill_(state))
        return done

    made_before, early, late = (DistributedDataParallel(Given()) for _ in range(3))
    early.register_comm_hook(5, keep_own)
    with samebits.torch.exact():
        assert gradient_of(made_before) == gradient_of(late) == {1} and gradient_of(early) == {5}
        assert gradient_of(pickle.loads(pickle.dumps(made_before))) == {1}
        assert gradient_of(torch.compile(DistributedDataParallel(Given()), backend="eager")) == {1}
        late.register_comm_hook(6, keep_own)
        assert gradient_of(late) == {6}
    assert gradient_of(DistributedDataParallel(Given())) != {1}


def test_the_switch_hooks_only_the_models_that_have_no_hook(on_ranks):
    on_ranks(3, check_adoption)


def join_unevenly(rank, counts_all):
    model = DistributedDataParallel(Given())
    with samebits.torch.exact(), model.join(divide_by_initial_world_size=counts_all):
        for _ in range(2 * rank):
            model.zero_grad()
            model(torch.tensor(6.0)).backward()
    return rank and model.module.gradient()[0].item()


@pytest.mark.parametrize(("counts_all", "means"), [(True, [0, 4, 2]), (False, [0, 6, 6])])
def test_ranks_that_join_early_count_as_ddp_counts_them(on_ranks, counts_all, means):
    assert on_ranks(3, join_unevenly, counts_all) == means


class Assorted(nn.Module):
    def __init__(self, device):
        super().__init__()
        with torch.device(device):
            self.table = nn.Embedding(9, 2, sparse=True)
            self.phase = nn.Parameter(torch.zeros(2, dtype=torch.complex64))
            self.filter = nn.Parameter(torch.zeros(2, 3, 2, 2).to(memory_format=torch.channels_last))
            self.rare, self.unused = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(3))
            self.frozen = nn.Parameter(torch.zeros(3), requires_grad=False)

    def forward(self, number):
        device, x = self.rare.device, TELLING[number]
        rows = self.table(torch.tensor([number, 7], device=device))
        loss = x * rows.sum() + x * self.phase.real.sum() + 2 * x * self.phase.imag.sum()
        loss = loss + (number * self.filter.flatten() * torch.arange(24, device=device)).sum()
        return loss + 6 * self.rare if number == 1 else loss

    def check(self):
        table = [[float(np.float32(Fraction(x) / 3))] * 2 for x in (*TELLING, 0, 0, 0, 0, 3, 0)]
        assert self.table.weight.grad.is_sparse and self.table.weight.grad.to_dense().tolist() == table
        assert self.phase.grad.tolist() == [1 + 2j] * 2
        assert self.filter.grad.flatten().tolist() == list(range(24))
        assert self.filter.grad.stride() == self.filter.stride()
        assert self.rare.grad.item() == 2 and self.unused.grad is None and self.frozen.grad is None


def check_assorted(rank, device):
    model = Assorted(device)
    gradients = Gradients([*model.parameters(), model.rare])
    model(rank).backward()
    gradients.add()
    gradients.finish()
    model.check()

    wrapped = hooked(model, find_unused_parameters=True)
    for _ in range(2):
        model.zero_grad()
        wrapped(rank).backward()
        model.check()


def test_sparse_complex_strided_unused_and_frozen_parameters(on_ranks, device):
    on_ranks(3, check_assorted, device)


def step_with_scaler(rank, device):
    model, scaler = Given(device=device), torch.amp.GradScaler(device, init_scale=4)
    gradients, optimizer = Gradients(model.parameters()), torch.optim.SGD(model.parameters(), lr=1)
    seen = []
    for numbers in ((1, torch.inf, 1), TELLING):
        optimizer.zero_grad()
        scaler.scale(model(torch.tensor(float(numbers[rank])))).backward()
        gradients.add()
        gradients.finish()
        scaler.step(optimizer)
        scaler.update()
        seen.append((model.parts[0].item(), scaler.get_scale()))
    return seen


def test_an_overflow_on_one_rank_makes_every_scaler_skip_the_step(on_ranks, device):
    assert on_ranks(3, step_with_scaler, device) == [[(0, 2), (-1, 2)]] * 3


def average_in_a_subgroup(rank):
    group = dist.new_group([1, 2])
    model = Given()
    gradients = Gradients(model.parameters(), group)
    model(torch.tensor(float(rank))).backward()
    if rank == 0:
        with pytest.raises(ValueError, match="rank 0 is not a member"):
            gradients.add()
        return None
    gradients.add()
    gradients.finish()
    wrapped = DistributedDataParallel(Given(), process_group=group)
    wrapped.register_comm_hook(group, mean_hook)
    wrapped(torch.tensor(float(rank))).backward()
    return {*model.gradient().tolist(), *wrapped.module.gradient().tolist()}


def test_a_subgroup_averages_among_its_members(on_ranks):
    assert on_ranks(3, average_in_a_subgroup) == [None, {1.5}, {1.5}]


def check_disagreements(rank):
    is_odd_one = rank == 2
    for options, reason in (
        ({"sizes": (1, 19, 30)}, r"rank 0 has parameter 1 of shape \(30,\).* rank 2 has .* \(19,\)"),
        ({"dtype": torch.bfloat16}, "float32.* rank 2 has .*bfloat16"),
        ({"sizes": (1, 30)}, "rank 2 has nothing more"),
    ):
        gradients = Gradients(Given(**options if is_odd_one else {}).parameters())
        with pytest.raises(ValueError, match=reason):
            gradients.add() if rank else gradients.finish()

    model = hooked(Given(torch.float64 if is_odd_one else torch.float32), init_sync=False)
    with pytest.raises(ValueError, match=r"50 torch.float32, but rank 2 has a bucket of 50 torch.float64"):
        model(torch.ones(())).backward()

    gradients = Gradients(model.module.float().parameters())
    gradients.add()
    if is_odd_one:
        model.module.parts[0].grad = torch.ones(1)
    with pytest.raises(RuntimeError, match="rank 2 has gradients that finish"):
        gradients.finish()


def test_ranks_that_disagree_all_raise(on_ranks):
    on_ranks(3, check_disagreements)


def check_overlap(rank):
    """Rank 1 calls its hook only once rank 0's has returned, so a hook that waited would hang."""
    signal = dist.new_group(backend="gloo")
    step = 0

    def in_turn(group, bucket):
        if step == 2 and rank == 1:
            dist.barrier(signal)
        future = mean_hook(group, bucket)
        if step == 2 and rank == 0:
            assert not future.done()
            dist.barrier(signal)
        return future

    model = DistributedDataParallel(Given())
    model.register_comm_hook(None, in_turn)
    while step < 3:
        model.zero_grad()
        model(torch.tensor(float(rank))).backward()
        step += 1
    return model.module.gradient()[0].item()


def test_the_backward_pass_goes_on_while_the_hook_works(on_ranks):
    assert on_ranks(2, check_overlap) == [0.5, 0.5]


def test_a_lone_process_is_told_of_its_mistakes():
    model = Given()
    with pytest.raises(ValueError, match="parameters is empty"):
        Gradients([])
    with pytest.raises(TypeError, match="parameter 0 is a tuple"):
        Gradients(model.named_parameters())
    gradients = Gradients(model.parameters())
    with pytest.raises(RuntimeError, match="no rank has added"):
        gradients.finish()
    model.parts[0].requires_grad_(False)
    gradients.add()
    model.parts[0].requires_grad_(True)
    with pytest.raises(RuntimeError, match="unfrozen"):
        gradients.add()
