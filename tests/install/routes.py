"""What the tests of the install routes share."""

import json
import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def run(*command, cwd=None, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=inherited | environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def build_and_run(project, folder, **settings):
    """Return what the user's project of this name prints."""
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    run("cmake", "-GNinja", "-S", HERE / project, "-B", folder / "build", *defines)
    run("cmake", "--build", folder / "build")
    return run(folder / "build" / "user", cwd=folder)


def check_main_job(tools, folder):
    total = "import numpy, samebits; print(int(samebits.sum(numpy.float32([16777216, 1, 1]))))"
    assert run(tools / "python", "-c", total, cwd=folder) == "16777218\n"
    include = run(
        tools / "python", "-c", "import samebits; print(samebits.get_include())", cwd=folder
    ).strip()
    run("g++", "-std=c++17", "-fsyntax-only", f"-I{include}", ROOT / "tests/atomics/misuse.cpp")
    (folder / "data.csv").write_text("x\n49\n98\n")
    histogram = ["histogram", "data.csv", "--column", "x", "--bins", "2", "--range", "0", "98"]
    printed = run(tools / "samebits", *histogram, "--format", "json", cwd=folder)
    assert json.loads(printed)["counts"] == [0, 2]
    assert run(tools / "samebits", "run", "--", tools / "python", "-c", total, cwd=folder) == "16777218\n"


def cpp_blocks(page):
    return re.findall(r"```cpp\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_manual_examples(folder, **settings):
    """Build and run the manual's C++ programs. They are joined into one, which builds many times faster."""
    programs = cpp_blocks("docs/cpp.md") + cpp_blocks("docs/accumulators.md")
    assert len(programs) >= 10
    functions = [text.replace("int main()", f"void example_{at}()") for at, text in enumerate(programs)]
    calls = "".join(f'example_{at}(), std::puts("ran");\n' for at in range(len(programs)))
    main = folder / "main.cpp"
    main.write_text(f"#undef NDEBUG\n#include <cstdio>\n{''.join(functions)}int main() {{\n{calls}}}\n")
    assert build_and_run("library", folder, MAIN=main, **settings) == "16777218\n" + "ran\n" * len(programs)
