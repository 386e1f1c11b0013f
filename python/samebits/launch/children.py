"""The environment that makes a Python process call samebits as soon as it has imported PyTorch."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

# Each names a module in site/sitecustomize.py, whose `inherit` is called with the variable's settings.
SWITCH = "SAMEBITS_SWITCH"
TRACE = "SAMEBITS_TRACE"

_SITE = str(Path(__file__).absolute().parent / "site")


def after_torch(environment: Mapping[str, str], variable: str, **settings: object) -> dict[str, str]:
    """The variables to set on top of `environment`."""
    return {variable: json.dumps(settings), **with_site(environment)}


def with_site(environment: Mapping[str, str]) -> dict[str, str]:
    return {"PYTHONPATH": first_in(environment.get("PYTHONPATH"), _SITE)}


def first_in(search_path: str | None, folder: str) -> str:
    """An empty entry means the current folder, so none is added, and those of the user stay."""
    others = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join([folder, *(entry for entry in others if entry != folder)])
