"""The files in which a program under `samebits diff` records its operators.

Each thread writes a trace: a header as long as a record, and then records of four int64. An operator has a
record for its plain arguments, then one for each tensor that it reads, then one for each result.
"""

import functools
import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

# The fields of a record. A step is an operator's number and a role. The places are the numbers of two sites:
# the operator's, in the high half, and for an input that of the last operator that wrote its memory, or 0.
STEP, PLACES, HASH, TIME = range(4)
FIELDS = 4
RECORD_BYTES = 8 * FIELDS

# The roles. A table is an input of which the operator reads a small part, so it is not hashed.
ARGUMENTS, GENERATOR, INPUT, TABLE, OUTPUT = range(5)
ROLES = 8

# The first byte of the header says whether records were still waiting for their hashes from a GPU.
SETTLED, WAITING = b"\0", b"\1"

# A trace's name is its kind, who wrote it, and a number that tells namesakes apart, joined by dots. A leader
# must do the same in both runs. A helper may be dealt other work, or be stopped sooner.
LEADER, HELPER = "leader", "helper"

# The file with a line of JSON for each site.
SITES = "sites"
# The file with the number of each site at which a NaN became a Python number.
NANS = "nans"


@dataclass(frozen=True)
class Site:
    """An operator at one place in a program. Lines are "file:number"."""

    operator: str
    line: str | None
    # The innermost line of a library other than PyTorch, if the user's line called one.
    library: str | None = None
    is_backward: bool = False
    # In a backward pass with Python code of its own, the line of the forward pass.
    forward: str | None = None
    is_compiled: bool = False
    # Whether it fetches data from other ranks.
    is_collective: bool = False
    # The first line of a Triton kernel that has an atomic.
    atomic: str | None = None

    @functools.cached_property
    def text(self) -> str:
        return json.dumps(asdict(self))

    @property
    def number(self) -> int:
        return number_of(self.text)


def number_of(text: str) -> int:
    """From 1 to 2^31 - 1, and the same in every process."""
    return zlib.crc32(text.encode()) % (2**31 - 1) + 1


def read_sites(folder: Path) -> dict[int, Site]:
    lines = (folder / SITES).read_text().split("\n")[:-1]
    return {number_of(line): Site(**json.loads(line)) for line in lines}
