"""Imports a library that only some callers need, or says which version to install."""

import importlib
import re
from types import ModuleType

# For each module: the least version that is tested, and the extra in pyproject.toml that installs it.
NEEDS = {
    "boost_histogram": ("1.5", "hist"),
    "dask": ("2025.1", "dask"),
    "jax": ("0.8", "jax"),
}


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def require(name: str, user: str) -> ModuleType:
    least, extra = NEEDS[name]
    needs = f"{user} needs {name.replace('_', '-')} {least} or later"
    advice = f"pip install 'samebits[{extra}]'"
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"{needs}: {advice}", name=name) from None
    if _numbers(module.__version__) < _numbers(least):
        raise ImportError(f"{needs}, but {module.__version__} is installed: {advice}", name=name)
    return module
