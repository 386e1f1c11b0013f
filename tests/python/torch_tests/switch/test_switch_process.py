"""The switch among threads and processes, and the options of PyTorch's that it holds."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from switch_support import exact, run_program, torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import samebits
from samebits import _torch_private
from samebits.launch import children, report

cudnn = torch.backends.cudnn

TURNING = """
    import threading, samebits.torch
    from samebits import _torch_private
    {prelude}
    stop, seen = threading.Event(), set()
    values, index = torch.tensor([3e9, 7, -3e9]), torch.tensor([0, 0, 0])
    # With a shortcut in C++, with a kernel in Python, and one that the deterministic flag refuses.
    calls = [
        lambda: torch.zeros(1).index_add_(0, index, values),
        lambda: torch.zeros(1).index_add_(0, index, values, alpha=2) / 2,
        lambda: torch.zeros(1).put_(index, values * 0 + 7),
    ]

    def work(call):
        while not stop.is_set():
            try:
                seen.add(call().item())
            except Exception as error:
                seen.add(repr(error))

    sys.setswitchinterval(1e-5)
    threads = [threading.Thread(target=work, args=(call,)) for call in calls]
    for thread in threads:
        thread.start()
    for _ in range(1000):
        with samebits.torch.exact():
            seen.add(seven())
            sum(range(2000))
    stop.set()
    for thread in threads:
        thread.join()
    print(seen - {{0}}, seven())
"""


@pytest.mark.parametrize("has_gates", [True, False])
def test_turning_it_1000_times_beside_busy_threads_harms_none(tmp_path, has_gates):
    prelude = "import sys" + ("" if has_gates else "; _torch_private.KNOWN_LAYOUTS = (1, 0), (1, 1)")
    ended = run_program(tmp_path, TURNING.format(prelude=prelude))
    assert ended.stdout == "{7.0} 0.0\n"
    assert ("costs a call into Python" in ended.stderr) != has_gates


def test_the_common_operators_and_those_that_are_passed_on_run_no_python(device):
    x, rows = torch.ones(4, 2, device=device), torch.ones(6, 2, device=device)
    index = torch.tensor([0, 1, 1, 3, 3, 3], device=device)
    each, counts = index[:, None].expand(6, 2), torch.zeros(4, dtype=torch.int64, device=device)
    one, called = torch.ones(()), []
    columns = index % 2
    pooling = x[None], rows[None], torch.arange(8, device=device).view(1, 4, 2)
    pool_backward = torch.ops.aten.adaptive_max_pool2d_backward.default._op

    def common():
        x.index_add(0, index, rows).index_add_(0, index, rows)
        x.scatter_add(0, each, rows).scatter_add_(0, each, rows)
        x.scatter_reduce(0, each, rows, "amax", include_self=False).scatter_reduce_(0, each, rows, "mean")
        x.index_put((index,), rows, accumulate=True).index_put_((index,), rows).scatter_(0, each, rows)
        counts.index_add(0, index, index).bincount()
        x.index_copy(0, index, rows).index_copy_(0, index, rows)
        x.index_put_((index, columns), rows[:, 0], accumulate=True).index_put_((index,), one)
        pool_backward(*pooling)
        rows.cumprod(0).histc(4, 0, 1)

    def watching(function):
        sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
        try:
            function()
        finally:
            sys.setprofile(None)

    with exact(strict=True) as counted:
        watching(common)
    watching(common)
    assert called == ["common", "common"]
    assert counted.replaced == {
        "index_add": 2,
        "scatter_add": 2,
        "scatter_reduce": 2,
        "index_put": 2,
        "adaptive_max_pool_backward": 1,
        "histc": 1,
    }


def test_shortcuts_drop_every_reference_that_they_take():
    x, rows, index = torch.ones(4), torch.ones(6), torch.zeros(6, dtype=torch.int64)
    with exact(strict=True):
        x.index_put_((index,), rows, accumulate=True).scatter_reduce_(0, index, rows, "sum")
        result = x.index_add(0, index, rows)
    assert [each._use_count() for each in (x, rows, index, result)] == [1] * 4


def options():
    return (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
        torch.utils.deterministic.fill_uninitialized_memory,
        cudnn.benchmark,
        cudnn.deterministic,
    )


def test_options_are_set_held_against_the_program_and_restored():
    with cudnn.flags(enabled=True, benchmark=True):
        before = options()
        with exact():
            cudnn.benchmark, cudnn.deterministic = True, False
            torch.use_deterministic_algorithms(False)
            torch.set_deterministic_debug_mode("warn")
            with cudnn.flags(enabled=True, benchmark=True):
                assert options() == (True, False, False, False, True)
        assert options() == before == (False, False, True, True, False)
        cudnn.benchmark = False
        assert not cudnn.benchmark


def test_a_program_that_asks_for_cudnns_attention_alone_gets_another(device):
    query = torch.ones(1, 1, 64, 64, dtype=torch.bfloat16, device=device)
    with exact(strict=True), sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        assert torch.equal(torch.nn.functional.scaled_dot_product_attention(query, query, query), query)


def test_children_of_every_kind_have_the_switch_on(tmp_path):
    ended = run_program(
        tmp_path,
        """
        import multiprocessing, subprocess, sys

        def show(*_):
            print(seven(), flush=True)

        def in_child(method):
            child = multiprocessing.get_context(method).Process(target=show)
            child.start()
            child.join()

        if __name__ == "__main__":
            import samebits.torch
            multiprocessing.set_forkserver_preload(["torch"])
            in_child("forkserver")
            with samebits.torch.exact():
                torch.multiprocessing.spawn(show)
                in_child("fork")
                in_child("forkserver")
                subprocess.run([sys.executable, "-c", "import program; program.show()"])
        """,
    )
    assert ended.stdout.split() == ["0.0", "7.0", "7.0", "7.0", "7.0"]


def test_children_are_told_what_is_strict_and_what_is_allowed():
    with exact(allow=["a::b"]):
        with exact(strict=True, allow="c::d"):
            assert json.loads(os.environ[children.SWITCH]) == {"strict": True, "allow": ["a::b", "c::d"]}
        assert json.loads(os.environ[children.SWITCH]) == {"strict": False, "allow": ["a::b"]}
    assert children.SWITCH not in os.environ


def test_under_a_command_each_finding_is_recorded_at_once_and_each_call_once(tmp_path):
    records = tmp_path / "records"
    records.touch()
    variables = children.after_torch(os.environ, children.SWITCH, strict=False, allow=[])
    ended = run_program(
        tmp_path,
        """
        import os, sys
        print(seven(), seven(), {"torchvision", "sympy"} & set(sys.modules), torch.cuda.is_initialized())
        library = torch.library.Library("theirs", "DEF")
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: x + x, "CPU")
        if os.fork() == 0:
            torch.ones(2).histc(2)
            torch.ops.theirs.twice(torch.ones(2))
            os._exit(0)
        os.wait()
        seven()
        """,
        env={**os.environ, **variables, report.RECORDS: str(records)},
    )
    assert ended.stdout == "7.0 7.0 set() False\n" and "may vary" not in ended.stderr
    assert [(each.name, each.calls, each.result, each.line) for each in report.recorded(records)] == [
        ("theirs::twice", 1, "may vary", f"{tmp_path / 'program.py'}:13"),
        ("histc", 1, "exact", None),
        ("index_add", 3, "exact", None),
    ]


def test_a_child_may_import_torch_by_way_of_torchvision(tmp_path):
    pytest.importorskip("torchvision")
    (tmp_path / "first.py").write_text("import torchvision, runpy, sys\nrunpy.run_path(sys.argv[1])")
    ended = run_program(
        tmp_path,
        """
        import torchvision
        pixel, boxes = torch.zeros(1, 1, 1, 1, requires_grad=True), torch.tensor([[0.0, 0, 0, 1, 1]] * 3)
        pooled = torchvision.ops.roi_align(pixel, boxes, 1, sampling_ratio=1)
        pooled.flatten().backward(torch.tensor([3e9, 7, -3e9]))
        print(pixel.grad.item())
        """,
        "first.py",
        env={**os.environ, **children.after_torch(os.environ, children.SWITCH, strict=True, allow=[])},
    )
    assert ended.stdout == "7.0\n"


def test_a_missing_name_or_overload_disables_only_what_needs_it_and_is_named(tmp_path):
    ended = run_program(
        tmp_path,
        """
        import dataclasses, samebits.torch
        from samebits import _torch_private
        from samebits.torch._switch import dispatcher
        _torch_private.PATHS["call_overload"] += "_renamed"
        rename = lambda each: dataclasses.replace(each, overloads={"put_.renamed": None})
        dispatcher.REPLACEMENTS = [rename(x) if x.name == "put" else x for x in dispatcher.REPLACEMENTS]
        with samebits.torch.exact():
            print(seven())
        with samebits.torch.exact(allow=["put"]) as report:
            torch.ones(1).put_(torch.tensor([0]), torch.ones(1), True)
        print(report)
        """,
    )
    assert re.match(
        r"7.0\n.*\nput +1 +may vary.*\n.*renamed +0 +not examined.*\nother operators +0 +not examined",
        ended.stdout,
    )
    assert "cannot examine aten::put_.renamed" in ended.stderr
    assert "has no torch._ops.OpOverload.__call___renamed" in ended.stderr


def test_one_file_has_all_of_pytorchs_private_names():
    private_name = re.compile(r"\b(torch|torchvision|torchgen)(\.(?!ops\b)\w+)*\._[A-Za-z]")
    users = list(Path(samebits.__file__).resolve().parent.rglob("*.py"))
    lines = {
        f"{path.name}: {line.strip()}"
        for path in users
        for line in path.read_text().splitlines()
        if path.name != "_torch_private.py"
        and private_name.search(re.sub(r"samebits\.torch\S*|#.*", "", line))
    }
    assert len(users) > 50 and not lines


def test_this_pytorch_has_the_private_names():
    pytest.importorskip("torchvision")
    optional = {name for name in _torch_private.PATHS if name.endswith("_detour")}
    if torch.version.cuda is None:
        optional |= {name for name, path in _torch_private.PATHS.items() if "cuda" in path}
    for name in _torch_private.PATHS.keys() - optional:
        assert getattr(_torch_private, name) is not None


def test_a_name_that_serves_only_speed_has_a_slower_way(monkeypatch):
    monkeypatch.setitem(_torch_private.PATHS, "current_device", "torch._C:_renamed")
    monkeypatch.setitem(vars(_torch_private), "current_device", None)
    monkeypatch.delitem(vars(_torch_private), "current_device")
    with pytest.warns(UserWarning, match="slower way.*has no torch._C._renamed"):
        assert _torch_private.current_device is torch.cuda.current_device
    del _torch_private.current_device
