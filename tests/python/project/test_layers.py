"""A folder uses only those below it, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
MAY_INCLUDE = {
    "src/core": ("core/",),
    "src/plan": ("core/", "plan/"),
    "src/cpu": ("core/", "cpu/"),
    "src/cuda": ("core/", "cuda/"),
    "src/api": ("core/", "plan/", "cpu/", "cuda/", "api/"),
    "src/accumulator": ("core/", "api/", "accumulator/"),
    "src/images": ("core/", "cpu/runtime/", "cuda/runtime/", "api/", "images/"),
    "src/ptx": ("ptx/",),
    "src/driver": ("ptx/", "driver/"),
    "python/bindings": ("api/describe.hpp", "api/front_end.hpp", "images/images.hpp"),
    "src/api/describe.hpp": (),
    "src/images/images.hpp": (),
    "src/api/front_end.hpp": ("api/describe.hpp",),
}


@pytest.mark.parametrize("place", MAY_INCLUDE)
def test_includes_point_downward(place):
    files = [path for path in (ROOT / place, *(ROOT / place).rglob("*")) if path.is_file()]
    included = {name for path in files for name in re.findall(r'#include "(\w+/.*)"', path.read_text())}
    assert included
    assert [name for name in included if not name.startswith(("samebits/", *MAY_INCLUDE[place]))] == []
