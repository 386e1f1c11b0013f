"""The examples in docstrings and in the manual give the output that they show."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import samebits

MODULES = [module.name for module in pkgutil.iter_modules(samebits.__path__) if module.name[:2] != "__"]


def run(examples):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert sum(runner.run(example).failed for example in examples) == 0


@pytest.mark.parametrize("name", ["samebits", *(f"samebits.{module}" for module in MODULES)])
def test_docstring_examples(name, tmp_path, monkeypatch):
    if name == "samebits.torch":
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "samebits": samebits}
    run(doctest.DocTestFinder().find(importlib.import_module(name), extraglobs=names))


@pytest.mark.parametrize(("page", "needs"), [("python.md", "numpy"), ("torch.md", "torch")])
def test_manual_examples(page, needs):
    pytest.importorskip(needs)
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    examples = doctest.DocTestParser().get_doctest(re.sub("```.*", "", text), {}, page, page, 0)
    assert examples.examples
    run([examples])
