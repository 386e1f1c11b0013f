"""Machines on which a GPU or a thread is not to be had."""

import threading

import pytest

import samebits
from samebits import _core
from samebits.cli import _machine

REASON = "no kernel image is available"
SUM = "sum rides.csv --column km"


@pytest.fixture(params=["opening it", "its first kernel"])
def unusable_gpu(request, monkeypatch):
    """One GPU is counted, and fails at this step."""
    make, describe = _core.make_accumulator, _core.describe_device

    class Failing:
        def add(self, *_):
            raise RuntimeError(REASON)

    def opened(result):
        if request.param == "opening it":
            raise RuntimeError(REASON)
        return result

    monkeypatch.setattr(_core, "cuda_device_count", lambda: 1)
    monkeypatch.setattr(_core, "current_cuda_device", lambda: 0)
    monkeypatch.setattr(_core, "describe_device", lambda at: describe(at) if at == -1 else opened("a GPU"))
    monkeypatch.setattr(
        _core, "make_accumulator", lambda *of: make(*of) if of[3] == -1 else opened(Failing())
    )


def test_info_says_why_a_gpu_cannot_be_used(cli, unusable_gpu):
    assert f"cannot be used: {REASON}" in cli.text("info")
    facts = cli.json("info")
    assert [device["name"] for device in facts["devices"]] == ["cpu"]
    assert facts["unusable"] == [{"name": "cuda:0", "reason": REASON}]


def test_auto_passes_over_a_gpu_that_cannot_be_used(cli, unusable_gpu, monkeypatch):
    monkeypatch.setattr(_machine, "GPU_INPUT_BYTES", 1)
    assert cli.json(SUM)["sum"] == 7061.45
    assert {row["device"] for row in cli.json("demo --size 100 --runs 1")["results"]} == {"cpu"}


@pytest.mark.parametrize("line", [SUM, "demo"])
def test_asking_for_a_gpu_that_cannot_be_used(cli, unusable_gpu, line):
    assert f"cannot use --device cuda: {REASON}; --device cpu" in cli.error(f"{line} --device cuda")


def test_the_advice_on_a_thread_that_cannot_start_can_be_followed(cli, monkeypatch, request):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    request.addfinalizer(lambda: samebits.set_num_threads(0))
    monkeypatch.setattr(threading.Thread, "start", refuse)
    samebits.set_num_threads(2)
    message = cli.error(f"{SUM} --device cpu")
    assert "SAMEBITS_NUM_THREADS=1" in message
    assert "--device" not in message
    monkeypatch.setenv("SAMEBITS_NUM_THREADS", "1")
    samebits.set_num_threads(0)
    assert cli.json(f"{SUM} --device cpu")["sum"] == 7061.45


@pytest.mark.parametrize("line", [SUM, "info", "demo"])
def test_a_faulty_number_of_threads_gets_a_message(cli, monkeypatch, line):
    monkeypatch.setenv("SAMEBITS_NUM_THREADS", "many")
    samebits.set_num_threads(0)
    assert 'SAMEBITS_NUM_THREADS is "many"' in cli.error(line)
