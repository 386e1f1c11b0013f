"""`samebits diff` on whole programs. A line that must be named ends in a comment."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytest.importorskip("torch")

START = "import os, random, sys, time\nimport numpy as np\nimport torch\ntorch.manual_seed(0)\n"
# An operator whose results differ as those of a racy kernel do, but on every machine and every time.
RACY = """
library = torch.library.Library("aten", "IMPL")
library.impl("erf", lambda x: torch.from_numpy(np.random.rand(*x.shape)).to(x), "CPU")
"""
IS_SECOND = """
is_second = os.path.exists("ran")
open("ran", "w").close()
"""
EQUAL = "No difference was seen"
KERNEL = "Equal inputs gave different outputs"


class Diff:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *parts, plain=True, command=None, settings="", **options):
        self.program = START + "".join(map(textwrap.dedent, parts))
        (self.folder / "train.py").write_text(self.program)
        launcher = f"import sys; from samebits.launch import commands, diff; {settings or 'pass'}; "
        launcher += "sys.exit(commands.main(sys.argv[1:]))"
        words = ["diff", *["--plain"] * plain, "--", *(command or [sys.executable, "train.py"])]
        ended = subprocess.run(
            [sys.executable, "-c", launcher, *words],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        self.status, self.output, self.text = ended.returncode, ended.stdout, ended.stderr
        return self

    def row(self, label):
        rows = [line.partition(f"samebits:   {label}  ")[2].strip() for line in self.text.splitlines()]
        assert any(rows), self.text
        return next(filter(None, rows))

    def names(self, label, comment=None):
        lines = self.program.splitlines()
        (number,) = [at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment or label}")]
        assert self.row(label).startswith(f"train.py:{number}  "), self.text

    def finds(self, operator, cause):
        assert self.status == 1 and self.row("operator").startswith(operator), self.text
        assert cause in self.row("cause"), self.text
        self.names("line")

    def finds_nothing(self):
        assert self.status == 0 and EQUAL in self.text, self.text

    def fails(self, reason):
        assert self.status == 2 and reason in self.text and EQUAL not in self.text, self.text


@pytest.fixture
def diff(tmp_path):
    return Diff(tmp_path)


def test_a_program_that_repeats_is_not_blamed_for_chance(diff, device):
    """Freed memory holds other bytes in each run, and the loader's workers are stopped at any point."""
    diff(
        f"device = {device!r}\n",
        """
        import concurrent.futures, torch.nn.functional as F
        from torch.utils.data import DataLoader, Dataset

        class Noisy(Dataset):
            def __len__(self): return 64
            def __getitem__(self, index):
                time.sleep(random.random() / 200)
                return torch.randn(2, 8, 16) + index

        def spoil():
            with torch._C._DisableTorchDispatch():
                [torch.full((size,), random.random(), device=device) for size in (1, 7, 64, 300, 5000) * 9]

        lstm, norm = torch.nn.LSTM(16, 16).to(device), torch.nn.BatchNorm1d(2).to(device).eval()
        table = torch.nn.Embedding(9, 16, sparse=True).to(device)
        loader = DataLoader(Noisy(), 4, shuffle=True, num_workers=2, pin_memory=device == "cuda")
        for step, x in enumerate(loader):
            spoil()
            x = x.to(device, non_blocking=True).requires_grad_()
            cache = torch.empty(8, 2, 8, 16, device=device)
            cache[:4] = F.scaled_dot_product_attention(x, x, x)
            y = lstm(norm(cache.clone()[:4, :, 0]))[0] + table(torch.tensor([1, 2], device=device))
            y.mT[::2].expand(3, -1, -1, -1).sum().backward()
            y.detach().to("cpu", non_blocking=True)
            if step == 2:
                break
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            work = lambda n: (time.sleep(random.random() / 100), torch.arange(n).sum())[1]
            print(torch.stack(list(pool.map(work, range(20)))).sum().item())
        """,
    ).finds_nothing()
    assert diff.output == "1140\n1140\n"


def test_a_backward_pass_is_named_by_its_forward_line_and_the_second_run_is_stopped(diff):
    diff(
        IS_SECOND,
        """
        library = torch.library.Library("aten", "IMPL")
        library.impl("tanh_backward", lambda slope, y: slope * random.random(), "CPU")
        x = torch.ones(4, requires_grad=True)
        y = (2 * x).sin()
        y = y.tanh()  # line
        y.exp().sum().backward()
        time.sleep(500 * is_second)
        """,
    ).finds("tanh_backward, in the backward pass", KERNEL)


def test_one_bit_of_one_element_in_one_late_step_is_seen(diff, device):
    diff(
        IS_SECOND,
        f"""
        x = torch.ones(1001, 37, dtype=torch.float64, device={device!r})  # written at
        for step in range(6000):
            if is_second and step == 5999:
                with torch._C._DisableTorchDispatch():
                    x.view(torch.int64)[1000, 36] += 1
            y = x[1000 if step < 5999 else 1 :: 3, ::2].neg()  # line
        """,
    ).finds("neg, in the forward pass", "an outside kernel")
    diff.names("written at")
    assert "operator 6,001 of train.py." in diff.text


def test_a_change_from_outside_is_seen_though_it_is_only_printed(diff):
    diff(
        """
        torch.vmap(lambda row: print(row) or row)(torch.eye(2))
        print(torch.eye(2).to_sparse(), torch.ones(2, device="meta"), torch.nn.LazyLinear(2).weight)
        x = torch.zeros(3)  # written at
        x.numpy()[1] = random.random()
        print(x)  # line
        """
    ).finds("print", "NumPy changed an input")
    diff.names("written at")


def test_an_unseeded_loader_is_named(diff):
    diff(
        """
        data = torch.randn(64, 3)
        torch.seed()
        for batch in torch.utils.data.DataLoader(data, 8, shuffle=True):  # line
            batch.sum()
        """
    ).finds("random_", "random generator")


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_line_in_a_loader_worker_is_named(diff, start):
    diff(
        f"""
        class Augmented(torch.utils.data.Dataset):
            def __len__(self): return 8
            def __getitem__(self, index):
                noise = np.random.default_rng().random(3) if index == 5 else np.zeros(3)
                return torch.from_numpy(noise)  # line

        if __name__ == "__main__":
            workers = dict(num_workers=1, multiprocessing_context={start!r})
            for batch in torch.utils.data.DataLoader(Augmented(), 2, **workers):
                batch.sum()
        """
    ).finds("lift_fresh", "from outside PyTorch")
    assert "loader worker 0" in diff.text


def test_a_python_number_is_named_in_a_thread(diff):
    diff(
        """
        import threading
        def train():
            torch.ones(3) * random.random()  # line
        torch.ones(1)
        threading.Thread(target=train).start()
        """
    ).finds("mul", "a Python number")


def test_the_rank_at_fault_is_named_and_not_those_that_it_infects(diff):
    diff(
        RACY,
        """
        import tempfile, torch.distributed as dist
        def train(rank, store):
            dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
            model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
            for step in range(5):
                x = torch.ones(4)
                if (rank, step) == (1, 3):
                    x = x.erf()  # line
                model(x).sum().backward()
                model.module.weight.grad.norm()
            dist.destroy_process_group()
        torch.multiprocessing.start_processes(train, (tempfile.mktemp(dir="."),), 2, start_method="fork")
        """,
    ).finds("erf", KERNEL)
    assert "rank 1" in diff.text


@pytest.mark.parametrize(
    ("first", "second"), [("x.sin()", "x.cos()"), ("x.sin()", "pass"), ("pass", "x.cos()")]
)
def test_runs_of_other_paths_or_lengths_differ(diff, first, second):
    diff(IS_SECOND, f"x = torch.ones(2)\nif is_second: {second}\nelse: {first}\n")
    assert diff.status == 1 and "different paths" in diff.row("cause")
    for label, code in (("first run", first), ("second run", second)):
        assert diff.row(label).startswith("no more" if code == "pass" else code[2:5])


def test_the_line_within_a_custom_backward_pass_and_a_custom_operator_is_named(diff):
    diff(
        RACY,
        """
        @torch.library.custom_op("mine::slope", mutates_args=())
        def slope(x: torch.Tensor) -> torch.Tensor:
            return x.erf()  # line

        class Double(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                return 2 * x  # forward
            @staticmethod
            def backward(context, x):
                return slope(x)

        Double.apply(torch.ones(3, requires_grad=True)).sum().backward()
        """,
    ).finds("erf, in the backward pass", KERNEL)
    diff.names("forward")


def test_compiled_code_is_compiled_and_its_backward_pass_is_named(diff):
    diff(
        """
        os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"
        library = torch.library.Library("aten", "IMPL")
        library.impl("_cdist_backward", lambda slope, x, *_: x * random.random(), "CPU")
        @torch.compile  # line
        def loss(x):
            assert torch.compiler.is_compiling()
            return torch.cdist(x, x, 3)
        y = loss(torch.randn(4, 4, requires_grad=True))
        y.backward(torch.ones(4, 4))
        """
    ).finds("_cdist_backward, in the backward pass, under torch.compile", KERNEL)


def test_a_read_of_uninitialised_memory_is_named_and_another_nan_is_not(diff):
    diff(
        """
        torch.tensor(float("nan")).item()
        x = torch.empty(8)
        x[:7] = 1
        x.sum().item()  # line
        """
    )
    assert diff.status == 1 and "uninitialised memory" in diff.text
    diff.names("line")


def test_both_runs_get_the_same_standard_input_and_are_under_run(diff):
    program = (
        "print(torch.zeros(1).index_add(0, torch.tensor([0, 0, 0]), torch.tensor(eval(input()))).item())"
    )
    diff(program, plain=False, input="[3e9, 7, -3e9]\n").finds_nothing()
    assert diff.output == "7.0\n7.0\n"


def test_a_program_without_end_is_stopped_with_its_children(diff):
    diff(
        RACY,
        """
        print(os.getpid(), flush=True)
        while True:
            torch.ones(1).erf()  # line
            time.sleep(0.01)
        """,
        command=["sh", "-c", f"{sys.executable} train.py; true"],
        settings="diff.FIRST_LOOK_SECONDS = 0.3",
    ).finds("erf", KERNEL)
    commands = [Path(f"/proc/{number}/cmdline") for number in diff.output.split()]
    assert [command.exists() and command.read_text() != "" for command in commands] == [False, False]


def test_a_difference_after_the_first_look_is_found(diff):
    diff(
        RACY,
        """
        for _ in range(300):
            torch.ones(1)
            time.sleep(0.01)
        torch.ones(1).erf()  # line
        """,
        settings="diff.FIRST_LOOK_SECONDS = 0.1",
    ).finds("erf", KERNEL)
    assert "now runs twice" in diff.text


def test_a_full_trace_is_no_all_clear(diff):
    diff("while True: torch.ones(1)", settings="diff.MOST_TRACE_BYTES = 10**5").fails(
        "give the command fewer steps"
    )


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["no-such-command"], "no such command"),
        (["true"], "ran no PyTorch operator"),
        (["sh", "-c", "exit 3"], "exit status 3 in the first run"),
        (["sh", "-c", "kill -SEGV $$"], "signal 11"),
    ],
)
def test_a_command_that_fails_or_computes_nothing_is_no_all_clear(diff, command, reason):
    diff(command=command).fails(reason)


def test_a_failure_of_the_second_run_is_no_all_clear(diff):
    diff(IS_SECOND, "torch.ones(1)\nsys.exit(5 * is_second)").fails("exit status 5 in the second run")


TRITON = """
import triton, triton.language as tl

@triton.jit
def total(out, values):
    value = tl.load(values + tl.program_id(0))
    tl.atomic_add(out, value)  # atomic

values, out = torch.randn(2**20, device="cuda"), torch.zeros(1, device="cuda")
total[(len(values),)](out, values)  # line
print(out.item())
"""


@pytest.mark.cuda
def test_a_triton_atomic_is_named(diff):
    diff(TRITON).finds("total, in the forward pass", KERNEL)
    diff.names("atomic")


ATTENTION = """
query = torch.randn(4, 8, 4096, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
attend = torch.nn.functional.scaled_dot_product_attention
for _ in range(3):
    mixed = attend(query, query.flip(2), query, is_causal=True)  # line
    mixed.square().sum().backward()
"""


@pytest.mark.cuda
def test_attention_is_named_in_its_backward_pass(diff):
    diff(ATTENTION).finds("_scaled_dot_product", KERNEL)
    assert "backward pass" in diff.row("operator")


@pytest.mark.cuda
def test_attention_repeats_under_run(diff):
    diff(ATTENTION, plain=False).finds_nothing()


@pytest.mark.cuda
def test_an_atomic_that_inductor_made_is_named(diff):
    diff(
        """
        index, values = torch.randint(4, (2**20,), device="cuda"), torch.randn(2**20, device="cuda")
        torch.compile(lambda: values.new_zeros(4).index_add(0, index, 2 * values))()  # line
        """
    ).finds("triton_", KERNEL)


@pytest.mark.cuda
def test_streams_and_cuda_graphs_cause_no_alarm(diff):
    diff(
        """
        x, side, graph = torch.randn(2048, 2048, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = (x @ x).t()[::2].relu()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            z = torch.empty_like(y).copy_(y) + torch.rand_like(y)
        graph.replay()
        step = torch.compile(lambda z: z.sin() + 1, mode="reduce-overhead")
        print([step(z).sum().item() for _ in range(4)])
        """
    ).finds_nothing()


@pytest.mark.cuda
def test_operators_that_were_never_written_down_are_no_all_clear(diff):
    diff("x = torch.ones(9, device='cuda')\nx.sum().item()\nx + 1\nos._exit(0)").fails("were lost")
