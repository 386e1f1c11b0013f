"""worker MODULE NAME ONLY runs one Python benchmark, and prints a line of JSON for each case."""

import importlib
import sys
from dataclasses import replace

from bench.harness.cases import measured

if __name__ == "__main__":
    module, name, only = sys.argv[1:]
    benchmark = getattr(importlib.import_module(module), name.partition("/")[2])
    for record in measured(benchmark(), only):
        print(replace(record, benchmark=name).as_json(), flush=True)
