"""Time samebits beside its peers, check the results, and print each time as a share of its limit."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path

from everyday_jobs import JOBS
from records import Record, save

from samebits import _core, _devices

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Program:
    """A script in this folder, or a program in the build's."""

    path: str
    group: str
    rows: tuple[str, ...]
    options: tuple[str, ...] = ()

    def records(self, rows: list[str], build: Path) -> Iterator[Record]:
        is_script = self.path.endswith(".py")
        command = [sys.executable, str(HERE / self.path)] if is_script else [str(build / "bench" / self.path)]
        with subprocess.Popen([*command, *self.options, *rows], stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                printed = json.loads(line)
                yield Record(
                    **{field.name: printed[field.name] for field in fields(Record) if field.name in printed}
                )
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, self.path)


def numbered(letter: str, *numbers: int) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in numbers)


PROGRAMS = (
    Program("samebits_bench_gpu", "gpu", numbered("G", *range(1, 11), 13, 14)),
    Program("frameworks.py", "gpu", ("G11", "G12", "libraries")),
    Program("samebits_bench_gpu", "gpu", ("E1", "E3"), tuple(job.as_option() for job in JOBS)),
    Program("everyday.py", "gpu", numbered("E", 2, 4, 5, 6, 7)),
    Program("jax_segments.py", "gpu", ("E2-jax",)),
    Program("atomics/samebits_bench_atomics", "gpu", ("G15", "G16", "G17", "K1", "K3", "built-in")),
    Program("cells.py", "gpu", ("K1", "K2")),
    Program("products.py", "gpu", numbered("P", 1, 2, 3)),
    Program("models.py", "gpu", numbered("M", 1, 2, 3)),
    Program("unchanged.py", "gpu", ("run", "run-jax", "run-start", "check")),
    Program("zoo_compare.py", "gpu", ("zoo",)),
    Program("torch_operators.py", "gpu", ("M6", "functions")),
    Program("switch_calls.py", "gpu", numbered("S", 1, 2, 3)),
    Program("other_jobs.py", "gpu", ("others",)),
    Program("small_calls.py", "gpu", ("calls",)),
    Program("batches.py", "gpu", ("batches-cuda",)),
    Program("ranks.py", "gpu", ("R2",)),
    Program("samebits_bench_gpu", "sweeps", ("bins", "lengths", "spreads")),
    Program("cpu.py", "cpu", (*numbered("C", *range(1, 8)), "linear", "scaling")),
    Program("products_cpu.py", "cpu", ("P3-cpu", "P4", "var-accumulator")),
    Program("cpu_everyday.py", "cpu", (*numbered("D", *range(1, 8)), "uneven")),
    Program("cpu_sweep.py", "cpu", ("cliffs",)),
    Program("models.py", "cpu", ("D8",)),
    Program("switch_calls.py", "cpu", ("S4",)),
    Program("ranks.py", "cpu", ("R1",)),
    Program("cli.py", "cpu", ("C8",)),
    Program("batches.py", "cpu", ("batches-cpu",)),
)


def parse_arguments() -> argparse.Namespace:
    groups: dict[str, list[str]] = {}
    for program in PROGRAMS:
        groups.setdefault(program.group, []).extend(program.rows)
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog=" ".join(f"{group} is {', '.join(rows)}." for group, rows in groups.items()),
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default cpu, and gpu if there is one")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"), help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=Path("build/dev"), help="default: %(default)s")
    arguments = parser.parse_args()
    has_gpu = _core.cuda_device_count() > 0
    names = arguments.rows or (["gpu", "cpu"] if has_gpu else ["cpu"])
    arguments.rows = [row for name in names for row in groups.get(name, [name])]
    for row in arguments.rows:
        if not any(row in rows for rows in groups.values()):
            parser.error(f"no row is called {row}; --help lists them")
        if not has_gpu and row not in groups["cpu"]:
            parser.error(f"{row} needs a GPU, and a build with CUDA")
    return arguments


def line_for(record: Record) -> str:
    line = f"{record.row:9} {record.case:32} {record.keys:8} {record.ours_ms:9.4g} ms"
    if record.share_of_limit is None:
        line += "".join(f"  {name} {time:.4g}" for name, time in record.peers_ms.items())
    else:
        line += f"  {record.share_of_limit:5.2f} {'MISS' if record.misses else 'ok  '}  {record.bar}"
    if record.host_ms is not None:
        line += f"; host {1000 * record.host_ms:.1f} us"
    if record.launches is not None:
        line += f"; launches {record.launches}"
    return line if record.correct else f"{line}  WRONG RESULT"


def main() -> int:
    """The status is 1 for a wrong result or a program that failed. A missed bar is only reported."""
    arguments = parse_arguments()
    machine: dict[str, object] = {"cpu": _devices.description("cpu"), "cores": len(os.sched_getaffinity(0))}
    if _core.cuda_device_count() > 0:
        machine["gpu"] = _devices.description("cuda")
    print(*(f"{name}: {value}" for name, value in machine.items()), sep="; ")
    records, failures = [], []
    for program in PROGRAMS:
        rows = [row for row in program.rows if row in arguments.rows]
        try:
            for record in program.records(rows, arguments.build) if rows else ():
                records.append(record)
                print(line_for(record), flush=True)
        except (OSError, subprocess.CalledProcessError) as error:
            failures.append(str(error))

    save(arguments.json, machine, records)
    missed = sum(record.misses for record in records)
    wrong = sum(not record.correct for record in records)
    print(
        *failures,
        f"{len(records)} cases, {missed} missed their bar, {wrong} wrong: {arguments.json}",
        sep="\n",
    )
    return int(bool(wrong or failures))


if __name__ == "__main__":
    sys.exit(main())
