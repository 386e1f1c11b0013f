"""A library that is missing or too old is named, with the version and the extra to install."""

import importlib
import sys
import tomllib
import types
from pathlib import Path

import pytest

import samebits
from samebits import _optional

USES = {
    "jax": lambda: importlib.import_module("samebits.jax"),
    "dask": lambda: importlib.import_module("samebits.dask"),
    "boost_histogram": lambda: samebits.Histogram([0, 1])._to_boost_histogram_(),
}


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize(("found", "remark"), [(None, ""), ("0.7.2", r", but 0\.7\.2 is installed")])
def test_the_error_says_what_to_install(monkeypatch, name, found, remark):
    monkeypatch.setitem(sys.modules, name, found and types.SimpleNamespace(__version__=found))
    monkeypatch.delitem(sys.modules, f"samebits.{name}", raising=False)
    least, extra = _optional.NEEDS[name]
    with pytest.raises(ImportError, match=rf"{least} or later{remark}: pip install 'samebits\[{extra}\]'"):
        USES[name]()


@pytest.mark.parametrize("name", USES)
def test_the_extra_installs_that_version(name):
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    least, extra = _optional.NEEDS[name]
    (requirement,) = settings["project"]["optional-dependencies"][extra]
    assert requirement.startswith(name.replace("_", "-")) and requirement.endswith(f">={least}")
