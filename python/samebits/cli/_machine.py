"""`samebits info`, and what the other commands need to know about devices and threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

import samebits
from samebits import _core, _devices
from samebits.cli._errors import UserError
from samebits.cli._output.report import Field, Report

# Starting a GPU takes longer than the CPU needs for a smaller input.
GPU_INPUT_BYTES = 1 << 30
_CPU_ADVICE = "--device cpu gives the same result"


def gpu_problem(device: str = "cuda") -> str | None:
    """Why the GPU cannot be used, if it cannot. The driver also counts those that cannot run our kernels,
    so only a trial tells."""
    try:
        if _core.cuda_device_count() == 0:
            return "no GPU or driver was found" if _core.built_with_cuda() else "this build has no CUDA"
        _devices.description(device)
        trial = samebits.Accumulator(1, dtype="float64", device=device)
        trial.add(np.ones(1))
        trial.to("cpu")
    except (RuntimeError, MemoryError) as error:
        return str(error)
    return None


def require_gpu() -> None:
    if problem := gpu_problem():
        raise UserError(f"cannot use --device cuda: {problem}; {_CPU_ADVICE}")


def chosen_device(choice: str, input_bytes: int | None) -> str:
    if choice == "cuda":
        require_gpu()
    if choice == "auto":
        return "cuda" if (input_bytes or 0) >= GPU_INPUT_BYTES and not gpu_problem() else "cpu"
    return choice


@contextmanager
def working_on(device: str) -> Iterator[None]:
    """Advises the CPU if a GPU fails, and only then."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if device == "cpu":
            raise
        raise UserError(f"{error}; {_CPU_ADVICE}") from error


def thread_count() -> int:
    try:
        return samebits.get_num_threads()
    except ValueError as error:  # SAMEBITS_NUM_THREADS is no number.
        raise UserError(str(error)) from error


def info() -> Report:
    facts = {
        "version": samebits.__version__,
        "instruction_set": _devices.description("cpu"),
        "threads": thread_count(),
        "built_with_cuda": _core.built_with_cuda(),
    }
    problems = _gpu_problems()
    unusable = {name: problem for name, problem in problems.items() if problem}
    devices = {name: _devices.description(name) for name in ("cpu", *problems) if name not in unusable}
    rows = {name.replace("_", " "): str(fact) for name, fact in facts.items()}
    rows["built with cuda"] = "yes" if facts["built_with_cuda"] else "no"
    rows |= {"devices": ", ".join(devices)} | {name: devices[name] for name in devices if name != "cpu"}
    rows |= {name: f"cannot be used: {problem}" for name, problem in unusable.items()}
    fields = [Field("name", list(rows), is_text=True), Field("value", list(rows.values()), is_text=True)]
    listed = {"devices": [{"name": name, "description": words} for name, words in devices.items()]}
    if unusable:
        listed["unusable"] = [{"name": name, "reason": problem} for name, problem in unusable.items()]
    return Report(facts | listed, fields, shown=fields)


def _gpu_problems() -> dict[str, str | None]:
    try:
        names = [f"cuda:{number}" for number in range(_core.cuda_device_count())]
    except RuntimeError as error:
        return {"cuda": str(error)}
    return {name: gpu_problem(name) for name in names}
