"""What scripts/release left in dist/. `scripts/test release` builds it and runs these."""

import re
import zipfile

import pytest
from routes import ROOT, check_main_job, run

TOOLCHAINS = ROOT / "build/toolchains"
SYSTEM_LIBRARIES = {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "ld-linux-x86-64"}


def wheel(tag):
    (found,) = (ROOT / "dist").glob(f"*-{tag}-manylinux_2_28_x86_64.whl")
    return found


@pytest.fixture(params=[("3.11", "cp311-cp311"), ("3.12", "cp312-abi3")], ids=lambda both: both[1])
def release(request):
    version, tag = request.param
    return TOOLCHAINS / f"python-{version}/bin/python", wheel(tag)


def test_the_wheel_holds_what_users_need_and_needs_only_the_systems_libraries(release, tmp_path):
    zipfile.ZipFile(release[1]).extractall(tmp_path)
    for name in "_core.pyi", "py.typed", "include/samebits/atomic.hpp", "include/samebits/detail/bits.hpp":
        assert (tmp_path / "samebits" / name).exists()
    (metadata,) = tmp_path.glob("*.dist-info/METADATA")
    assert (ROOT / "README.md").read_text().strip() in metadata.read_text()
    module, stand_in = sorted(tmp_path.rglob("*.so*"))
    dynamic = run("readelf", "--dynamic", module)
    needed = set(re.findall(r"NEEDED.*\[(.+?)\.so", dynamic))
    assert {"libc"} <= needed <= SYSTEM_LIBRARIES
    assert not re.search("RPATH|RUNPATH", dynamic)
    assert run("nm", "--dynamic", "--defined-only", "--format=just-symbols", module) == "PyInit__core\n"
    dynamic = run("readelf", "--dynamic", stand_in)
    assert "soname: [libcuda.so.1]" in dynamic
    assert set(re.findall(r"NEEDED.*\[(.+?)\.so", dynamic)) - SYSTEM_LIBRARIES == {"libsamebits_real_cuda"}
    assert re.findall(r"(?:RPATH|RUNPATH).*\[(.*)\]", dynamic) == ["$ORIGIN"]


def test_the_wheel_installs_with_no_compiler_and_runs_the_readme(release, tmp_path):
    python, file = release
    run(python, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv/bin"
    run(tools / "pip", "install", "--only-binary=:all:", "--no-compile", file, PATH=str(tools))
    (tmp_path / "README.txt").write_text(re.sub("```.*", "", (ROOT / "README.md").read_text()))
    assert "Test passed" in run(tools / "python", "-m", "doctest", "-v", "README.txt", cwd=tmp_path)
    check_main_job(tools, tmp_path)
