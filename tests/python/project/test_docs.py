"""The examples in docstrings and in the manual give the output that they show."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import samebits

ROOT = Path(__file__).parents[3]
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```pycon" in page.read_text()]
# The package's folder also holds shared libraries, which are not modules.
MODULES = [
    each.name for each in pkgutil.iter_modules(samebits.__path__) if not each.name.startswith(("__", "lib"))
]


def run(examples):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert sum(runner.run(example).failed for example in examples) == 0


@pytest.mark.parametrize("name", ["samebits", *(f"samebits.{module}" for module in MODULES)])
def test_docstring_examples(name, tmp_path, monkeypatch):
    if (library := name.removeprefix("samebits.")) in ("dask", "jax", "numba", "torch", "triton"):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "samebits": samebits}
    run(doctest.DocTestFinder().find(importlib.import_module(name), extraglobs=names))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples(page, tmp_path, monkeypatch):
    text = page.read_text()
    for library in re.findall(r"^>>> import (dask|hist|jax|torch)\b", text, re.MULTILINE):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(re.sub("```.*", "", text), {}, page.name, str(page), 0)
    assert examples.examples
    run([examples])
