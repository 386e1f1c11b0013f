"""Puts the stand-in for the CUDA driver in front of a command, and reads what it counted."""

import contextlib
import ctypes
import json
import os
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from samebits import _core
from samebits.launch.children import first_in, with_site
from samebits.launch.report import Finding, merged

Mode = Literal["run", "strict", "check"]

STAND_IN = Path(_core.__file__).with_name("libsamebits_driver.so")
# The stand-in is linked to the real driver by this name, since it has taken the driver's own.
_REAL_DRIVER = "libsamebits_real_cuda.so"
# XLA keeps its PTX with line information, and would otherwise choose kernels by their times.
_XLA_FLAGS = "--xla_gpu_generate_line_info=true --xla_gpu_autotune_level=0"


def real_driver() -> str | None:
    """The driver's file. Under another samebits command, the name libcuda.so.1 finds that one's stand-in."""
    try:
        function = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion
    except OSError:
        return None
    found = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(function, found)
    return os.path.realpath(os.fsdecode(found[0] or b""))


def environment(folder: Path, mode: Mode) -> dict[str, str]:
    """The variables that bring in the stand-in, which counts into `folder`. Empty if it cannot serve."""
    driver = real_driver()
    if driver is None or not STAND_IN.exists():
        return {}
    links = folder / "driver"
    links.mkdir()
    for name, target in (("libcuda.so.1", STAND_IN), ("libcuda.so", STAND_IN), (_REAL_DRIVER, driver)):
        (links / name).symlink_to(target)
    return {
        "SAMEBITS_KERNELS": mode,
        "SAMEBITS_COUNTS": str(folder),
        "SAMEBITS_CACHE_DIR": _cache_folder(),
        "LD_LIBRARY_PATH": first_in(os.environ.get("LD_LIBRARY_PATH"), str(links)),
        # The real driver calls this library as it starts, so a program that avoids the stand-in shows.
        "CUDA_INJECTION64_PATH": _unless_a_tool_has_it("CUDA_INJECTION64_PATH", links / "libcuda.so.1"),
        **with_site(os.environ),
        **_keeping_ptx(os.environ),
    }


def _cache_folder() -> str:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("SAMEBITS_CACHE_DIR") or f"{caches}/samebits").absolute()
    # Without a cache, each process rewrites its kernels for itself.
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(folder)


def _unless_a_tool_has_it(variable: str, ours: Path) -> str:
    taken = os.environ.get(variable)
    return taken if taken and Path(taken).name != ours.name else str(ours)


def _keeping_ptx(variables: Mapping[str, str]) -> dict[str, str]:
    """Compilers without such a variable are set in site/samebits_compilers.py."""
    return {
        "CUPY_COMPILE_WITH_PTX": "1",
        "TRITON_DISABLE_LINE_INFO": "0",
        "NVCC_APPEND_FLAGS": f"{variables.get('NVCC_APPEND_FLAGS', '')} -lineinfo".strip(),
        "XLA_FLAGS": f"{variables.get('XLA_FLAGS', '')} {_XLA_FLAGS}".strip(),
    }


def why_unseen() -> str | None:
    """Why no kernel can be examined on this machine, if that is so."""
    if real_driver() is None:
        return "this machine has no CUDA driver"
    return None if STAND_IN.exists() else "samebits was built without CUDA; install it again with nvcc"


def has_refused(folder: Path) -> bool:
    return (folder / "refused").exists()


def counted(folder: Path) -> tuple[list[Finding], int]:
    """The findings of every process, and the number of launches that gave none."""
    findings: list[Finding] = []
    quiet_launches = 0
    for count, meaning in _counts(folder):
        if meaning.get("result") is None:
            quiet_launches += count
        else:
            calls, lost = count * meaning.pop("calls"), count * meaning.pop("lost")
            findings.append(Finding(kind="kernels", calls=calls, lost=lost, **meaning))
    return [finding for finding in merged(findings) if finding.calls > 0], quiet_launches


def _counts(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The format is described in src/driver/counters.hpp."""
    for meanings in folder.glob("*.meanings"):
        cells = array("Q", meanings.with_suffix("").read_bytes())
        for line in meanings.read_text(errors="replace").split("\n")[:-1]:
            meaning = json.loads(line)
            if count := cells[meaning.pop("cell")]:
                yield count, meaning
