"""Finds the benchmarks in their source files, since importing one may need a GPU and its libraries."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from bench.scatter.jobs import JOBS

_ROOT = Path(__file__).parents[2]
_IN_PYTHON = r'^def (?P<name>\w+)\(\) -> Cases:\n +"""(?P<summary>.+?)(""")?$'
_IN_CPP = r"^// (?P<summary>.+)\n(//.*\n)*BENCHMARK\(\w+, (?P<name>\w+)\)"
_PATTERNS = {".py": _IN_PYTHON, ".cpp": _IN_CPP, ".cu": _IN_CPP}


def built(program: str) -> str:
    """The path of a program in the build that samebits is imported from."""
    from samebits import _core

    return str(Path(_core.__file__).parents[2] / "bench" / program)


class Benchmark(NamedTuple):
    name: str
    summary: str
    source: Path

    @property
    def device(self) -> str:
        return "cpu" if "/cpu" in self.name else "gpu"

    def command(self, only: str) -> list[str]:
        """It prints a line of JSON for each case whose name and keys match `only`."""
        if self.source.suffix == ".py":
            module = f"bench.{self.source.parent.name}.{self.source.stem}"
            return [sys.executable, "-m", "bench.harness.worker", module, self.name, only]
        return [built("samebits_bench"), "--only", only, *(job.as_option() for job in JOBS), self.name]


def benchmarks() -> list[Benchmark]:
    return [
        Benchmark(f"{source.parent.name}/{found['name']}", found["summary"], source)
        for source in sorted(_ROOT.glob("bench/*/*"))
        if source.suffix in _PATTERNS
        for found in re.finditer(_PATTERNS[source.suffix], source.read_text(), re.MULTILINE)
    ]
