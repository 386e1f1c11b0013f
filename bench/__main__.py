"""Time samebits beside its peers, check the results, and print each time as a share of its limit."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from bench.harness.catalog import Benchmark, benchmarks
from bench.harness.records import Record, save
from samebits import _core, _devices

WORST_LISTED = 20


def is_called(benchmark: Benchmark, name: str) -> bool:
    folder = benchmark.name.partition("/")[0]
    # The GPU's sweeps are for placing thresholds, and run only when they are asked for.
    if name == benchmark.device:
        return (folder, name) != ("sweeps", "gpu")
    return name.rstrip("/") in (benchmark.name, folder)


def parse_arguments(has_gpu: bool) -> argparse.Namespace:
    known = benchmarks()
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="benchmarks:\n" + "\n".join(f"  {each.name:30}{each.summary}" for each in sorted(known)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a benchmark, a folder, cpu or gpu; by default those two")
    add("--only", default="", metavar="REGEX", help="time only the cases whose name and keys match")
    add("--json", type=Path, default=Path("build/bench.json"), help="default: %(default)s")
    arguments = parser.parse_args()
    arguments.chosen = []
    for name in arguments.names or (["gpu", "cpu"] if has_gpu else ["cpu"]):
        if not (called := [each for each in known if is_called(each, name)]):
            parser.error(f"no benchmark or folder is called {name}; --help lists them")
        if not (possible := [each for each in called if has_gpu or each.device == "cpu"]):
            parser.error(f"{name} needs a GPU, and a build with CUDA")
        arguments.chosen += [each for each in possible if each not in arguments.chosen]
    return arguments


def line_for(record: Record) -> str:
    line = f"{record.benchmark:26} {record.case:32} {record.keys:8} {record.ours_ms:9.4g} ms"
    if record.limit_ms is None:
        line += "".join(f"  {name} {time:.4g}" for name, time in record.peers_ms.items())
    else:
        line += (
            f"  {record.share_of_limit:5.2f} {'MISS' if record.share_of_limit > 1 else 'ok  '}  {record.bar}"
        )
    if record.host_ms is not None:
        line += f"; host {1000 * record.host_ms:.1f} us"
    if record.launches is not None:
        line += f"; launches {record.launches}"
    return line if record.correct else f"{line}  WRONG RESULT"


def main() -> int:
    """The status is 1 for a wrong result, a failure or no case at all. A missed bar is only reported."""
    has_gpu = _core.cuda_device_count() > 0
    arguments = parse_arguments(has_gpu)
    machine: dict[str, object] = {"cpu": _devices.description("cpu"), "cores": len(os.sched_getaffinity(0))}
    if has_gpu:
        machine["gpu"] = _devices.description("cuda")
    print(*(f"{name}: {value}" for name, value in machine.items()), sep="; ")
    records, failures = [], []
    # Each has a process of its own, so that no setting or failure reaches the next.
    for benchmark in arguments.chosen:
        with subprocess.Popen(benchmark.command(arguments.only), stdout=subprocess.PIPE) as process:
            for line in process.stdout or ():
                records.append(Record(**json.loads(line)))
                print(line_for(records[-1]), flush=True)
        if process.returncode != 0:
            failures.append(f"{benchmark.name} failed, with status {process.returncode}")
        save(arguments.json, machine, records)

    missed = sorted(
        (each for each in records if each.share_of_limit > 1), key=lambda each: -each.share_of_limit
    )
    if len(records) > WORST_LISTED and missed:
        print("\nThe worst misses:", *map(line_for, missed[:WORST_LISTED]), sep="\n")
    wrong = sum(not record.correct for record in records)
    summary = f"{len(records)} cases, {len(missed)} missed their bar, {wrong} wrong: {arguments.json}"
    print(*failures, summary, sep="\n")
    return int(bool(wrong or failures or not records))


if __name__ == "__main__":
    sys.exit(main())
