"""Runs `samebits run` and `samebits check` as a user does, and builds the programs that they run."""

import fcntl
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"

# The kernels of programs/adds.cu, which have the names of their cases.
ADDS = [
    *("vector_sum", "floats", "doubles", "halves", "half_pairs", "reduction", "atomic_reference"),
    *("in_a_function", "divergent", "with_variables", "other_fields", "one_allocation", "loaded_pointers"),
    *(
        "shared_bins",
        "dynamic_shared_bins",
        "both_spaces",
        "extremes",
        "many_terms",
        "lanes_come_and_go",
        "early_leavers",
    ),
]
ADDS_OF_SM_90 = ["bfloats", "bfloat_pairs", "float_pairs", "float_quads", "eight_halves"]

# The kernels of programs/hazards.cu that their code alone rules out, and a part of each one's reason.
HAZARDS = {
    "last_block": "tells other threads",
    "grid_barrier": "reads or overwrites",
    "own_barrier": "reads or overwrites",
    "reads_its_target": "reads or overwrites",
    "overwrites_its_target": "reads or overwrites",
    "uses_the_result": "uses the result",
    "swaps_in_a_loop": "compare-and-swap",
    "reads_shared_in_a_warp": "reads or overwrites",
    "calls_through_a_pointer": "through a pointer",
    "adds_in_bulk": "in bulk",
}


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    report: dict

    def of(self, kernel):
        """The findings on a kernel, the worst first."""
        found = [one for one in self.report["kernels"] if one["name"] == kernel]
        assert found, self.err
        return found

    def results(self, kernel):
        return [one["result"] for one in self.of(kernel)]


def samebits(*words, variables=None, **options):
    """`words` are the command's name, its options, "--" and the user's command."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        done = subprocess.run(
            [sys.executable, "-m", "samebits", words[0], "--report", report, *words[1:]],
            env={**os.environ, "SAMEBITS_CACHE_DIR": f"{folder}/cache", **(variables or {})},
            capture_output=True,
            text=True,
            **{"timeout": 300, **options},
        )
        return Outcome(
            done.returncode,
            done.stdout,
            done.stderr,
            json.loads(report.read_text()) if report.exists() else {},
        )


def text_at(finding):
    file, number = finding["line"].rsplit(":", 1)
    return Path(file).read_text().split("\n")[int(number) - 1]


def built(folder, compiler, source, *flags):
    """The folder is shared by all of pytest's workers, so the first that needs a file builds it."""
    output = folder / re.sub(r"\W", "_", "".join((source.stem, *flags)))
    with open(f"{output}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            subprocess.run([compiler, "-std=c++17", source, *flags, "-o", output], check=True)
    return output
