"""The library's kernels compile for old and new GPUs, and none of the hot ones starts to spill.

Registers spill to a kernel's stack frame, so stacks/ keeps the size of every frame that is not empty.
After a change that is meant, run `SAMEBITS_KEEP_STACKS=1 pytest tests/kernels`, and commit the files.
"""

import importlib.metadata
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build" / "dev"
# CUB's kernels, and the small steps around a job.
COLD = "cub::", "run_task<"


def library_units():
    commands = BUILD / "compile_commands.json"
    units = json.loads(commands.read_text()) if commands.exists() else []
    return [unit for unit in units if re.search(r"/samebits\.dir/\S+\.cu\.o$", unit["command"])]


@pytest.fixture(params=library_units(), ids=lambda unit: Path(unit["file"]).stem)
def unit(request):
    return request.param


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def nvcc_of(unit):
    return Path(shlex.split(unit["command"])[0])


def compile_for(architecture, unit, *options):
    """With the build's own flags."""
    words = shlex.split(unit["command"])
    flags = [word for word in words[: words.index("-c")] if not word.startswith("--generate-code")]
    run(*flags, f"-arch={architecture}", *options, unit["file"], cwd=unit["directory"])


def cuobjdump(*arguments, **options):
    (tool,) = (file for file in importlib.metadata.files("nvidia-cuda-cuobjdump") if file.name == "cuobjdump")
    return run(tool.locate(), *arguments, **options)


def object_for_sm_90(unit, folder):
    if re.findall(r"code=\[(.*?)\]", unit["command"]) == ["compute_90,sm_90"]:
        return Path(unit["directory"], shlex.split(unit["command"])[-1])
    compile_for("sm_90", unit, "-c", "-o", folder / "sm_90.o")
    return folder / "sm_90.o"


def stack_bytes(binary):
    """For each hot kernel."""
    usage = run("c++filt", "--no-params", input=cuobjdump("--dump-resource-usage", binary))
    usage = re.sub(r"samebits::(detail::)?(cuda::)?|\(anonymous namespace\)::", "", usage)
    frames = re.findall(r"Function (.+):\n.* STACK:(\d+)", usage)
    assert len(frames) == usage.count("Function ")
    return {kernel: int(size) for kernel, size in frames if not kernel.startswith(COLD)}


def test_compiles_for_the_oldest_gpu(unit, tmp_path):
    compile_for("sm_75", unit, "-ptx", "--fdevice-syntax-only", "-o", tmp_path / "unused.ptx")


def test_no_hot_kernel_starts_to_spill_on_sm_90_or_sm_120(unit, tmp_path):
    sm_90 = object_for_sm_90(unit, tmp_path)
    # No kernel tells sm_120 from sm_90, so the same PTX serves, in half the time of a whole compilation.
    cuobjdump("--extract-ptx", "all", sm_90, cwd=tmp_path)
    run(nvcc_of(unit), "-arch=sm_120", "-cubin", *tmp_path.glob("*.ptx"), "-o", tmp_path / "sm_120.cubin")
    frames = {
        f"{architecture} {kernel}": size
        for architecture, binary in (("sm_90", sm_90), ("sm_120", tmp_path / "sm_120.cubin"))
        for kernel, size in stack_bytes(binary).items()
        if size
    }

    version = "nvcc " + re.search(r"release ([\d.]+)", run(nvcc_of(unit), "--version"))[1]
    kept_file = Path(__file__).with_name("stacks") / f"{Path(unit['file']).stem}.txt"
    if os.environ.get("SAMEBITS_KEEP_STACKS") and frames:
        kept_file.write_text(f"{version}\n" + "".join(f"{frames[name]} {name}\n" for name in sorted(frames)))
    kept_version, *lines = kept_file.read_text().splitlines() if kept_file.exists() else [version]
    if kept_version != version:
        pytest.skip(f"it compiles, but the kept sizes are for {kept_version}")
    kept = {name: int(size) for size, name in (line.split(" ", 1) for line in lines)}
    grown = [
        f"{name}: {kept.get(name, 0)} bytes of stack became {size}"
        for name, size in frames.items()
        if size > kept.get(name, 0)
    ]
    assert not grown, "\n".join([*grown, __doc__])
