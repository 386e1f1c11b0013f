"""Exit, fork, signals and other threads, each in a process of its own."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = "import os, signal, sys, threading, time\nimport numpy as np\nimport samebits\n"


def output_of(program):
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(program)],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "call", ["samebits.sum(x)", "samebits.sum(as_list)", "samebits.bincount(keys)", "totals.add(x)"]
)
def test_python_ends_cleanly_while_a_daemon_thread_is_in_a_call(call):
    output_of(f"""
        x, keys, as_list = np.ones(100_000), np.ones(100_000, int), [1.0] * 1000
        totals = samebits.Accumulator(1, dtype=x.dtype)
        def loop():
            while True:
                {call}
        for _ in range(3):
            threading.Thread(target=loop, daemon=True).start()
        time.sleep(0.1)
    """)


def test_keys_that_change_meanwhile_corrupt_nothing():
    output_of("""
        n = 1 << 17
        keys, rows = np.zeros(n, int), np.ones((n, 16), "f4")
        def rewrite():
            while True:
                for key in 0, n - 1, 1:
                    keys[:] = key
        threading.Thread(target=rewrite, daemon=True).start()
        for _ in range(40):
            assert samebits.group_by(keys)[1].sum() == n
            samebits.scatter(rows, keys, n)
    """)


def test_a_child_that_was_forked_during_an_add_gets_an_error_or_a_result():
    printed = output_of("""
        busy, idle = (samebits.Accumulator(1, dtype="f8") for _ in range(2))
        idle.add([2.0])
        threading.Thread(target=busy.add, args=[np.broadcast_to(1.0, 1 << 36)], daemon=True).start()
        time.sleep(0.5)
        if os.fork() == 0:
            signal.alarm(20)
            try:
                busy.result()
            except RuntimeError as error:
                print(error, idle.result(), flush=True)
            os._exit(0)
        os._exit(os.wait()[1] != 0)
    """)
    assert "when the process forked" in printed and printed.endswith("[2.]")


@pytest.mark.parametrize(
    ("make", "feed"), [("Accumulator(1, dtype='f8')", "add"), ("Histogram([0, 2])", "fill")]
)
def test_an_interrupted_batch_is_not_counted(make, feed):
    printed = output_of(f"""
        totals = samebits.{make}
        def interrupt(*_):
            print(int(totals.result()[0]), end=" ")
            raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        totals.{feed}([1.0])
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            totals.{feed}(np.broadcast_to(1.0, 1 << 28))
        except KeyboardInterrupt:
            print(int(totals.result()[0]))
    """)
    assert printed == "1 1"


def test_a_handler_that_returns_costs_no_batch():
    printed = output_of("""
        totals = samebits.Accumulator(1, dtype="f8")
        signal.signal(signal.SIGALRM, lambda *_: totals.add([0.5]))
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        totals.add(np.broadcast_to(1.0, 1 << 28))
        print(totals.result()[0])
    """)
    assert float(printed) == 2**28 + 0.5
