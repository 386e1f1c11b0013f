"""The CMake routes that need no second build of the library. SAMEBITS_BUILD_DIR names the first."""

import os
from pathlib import Path

import pytest
from routes import HERE, ROOT, build_and_run, cpp_blocks, run, run_manual_examples

BUILD = Path(os.environ.get("SAMEBITS_BUILD_DIR", ROOT / "build/dev"))
NO_DEPENDENCIES = {"CMAKE_DISABLE_FIND_PACKAGE_hwy": "ON", "CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit": "ON"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip(f"no build in {BUILD}")
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_installed_library_runs_the_manuals_examples(installed, tmp_path):
    run_manual_examples(tmp_path, CMAKE_PREFIX_PATH=installed)


def test_installed_headers_need_none_of_the_librarys_dependencies(installed, tmp_path):
    assert build_and_run("headers", tmp_path, CMAKE_PREFIX_PATH=installed, **NO_DEPENDENCIES) == "16777218\n"


def build_and_run_with_pkg_config(package, prefix, standard, source, folder):
    (files,) = prefix.rglob("pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=str(files)).split()
    run("g++", f"-std={standard}", source, *flags, "-o", folder / "user")
    return run(folder / "user")


def test_pkg_config_gives_the_flags_for_the_headers_and_for_the_library(installed, tmp_path):
    source = HERE / "headers/main.cpp"
    assert (
        build_and_run_with_pkg_config("samebits-headers", installed, "c++17", source, tmp_path)
        == "16777218\n"
    )
    source = tmp_path / "main.cpp"
    source.write_text(cpp_blocks("docs/cpp.md")[0])
    assert build_and_run_with_pkg_config("samebits", installed, "c++20", source, tmp_path) == "16777218\n"


def test_headers_install_alone(tmp_path):
    run("cmake", "-GNinja", "-S", ROOT, "-B", tmp_path / "source", "-DSAMEBITS_LIBRARY=OFF")
    run("cmake", "--install", tmp_path / "source", "--prefix", tmp_path / "prefix")
    assert not list((tmp_path / "prefix").rglob("*.a"))
    assert build_and_run("headers", tmp_path / "one", CMAKE_PREFIX_PATH=tmp_path / "prefix") == "16777218\n"
    source = HERE / "headers/main.cpp"
    assert (
        build_and_run_with_pkg_config("samebits", tmp_path / "prefix", "c++17", source, tmp_path)
        == "16777218\n"
    )
    with pytest.raises(AssertionError, match='no component "library"'):
        build_and_run("library", tmp_path / "two", CMAKE_PREFIX_PATH=tmp_path / "prefix")


def test_headers_work_as_a_subdirectory(tmp_path):
    assert build_and_run("headers", tmp_path, CHECKOUT=ROOT, **NO_DEPENDENCIES) == "16777218\n"
