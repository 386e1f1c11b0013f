"""Python runs this as it starts. It waits for `import torch`, and runs the user's own sitecustomize."""

import importlib
import importlib.util
import json
import os
import sys

_MODULES = {"SAMEBITS_SWITCH": "samebits.torch._switch", "SAMEBITS_TRACE": "samebits.torch._trace"}
_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))


def _import_samebits() -> None:
    """The program may run in another environment, so this takes the package that holds this file."""
    if "samebits" in sys.modules:
        return
    spec = importlib.util.spec_from_file_location("samebits", os.path.join(_PACKAGE, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["samebits"] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules["samebits"])
    except BaseException:
        del sys.modules["samebits"]
        raise


def _give_up(error: Exception, settings: "dict[str, object]") -> None:
    reason = f"samebits could not start in {sys.executable} ({error}). Install it for that Python."
    if settings.get("strict"):
        raise RuntimeError(f"PyTorch's operators may vary. {reason}") from error
    if os.path.exists(os.environ.get("SAMEBITS_RECORDS", "")):
        finding = {
            "kind": "operators",
            "name": "torch",
            "calls": 0,
            "result": "not examined",
            "reason": reason,
        }
        with open(os.environ["SAMEBITS_RECORDS"], "a") as records:
            records.write(json.dumps(finding) + "\n")
    else:
        print(f"samebits: PyTorch's operators may vary. {reason}", file=sys.stderr)


def _start(wanted: "dict[str, dict[str, object]]") -> None:
    for module, settings in wanted.items():
        try:
            _import_samebits()
            importlib.import_module(module).inherit(**settings)
        except Exception as error:
            _give_up(error, settings)


def _run_the_next_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize") is not None:
            importlib.import_module("sitecustomize")
    finally:
        # The import that is running this file expects some module of that name.
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    _wanted = {
        module: json.loads(os.environ[name]) for name, module in _MODULES.items() if name in os.environ
    }
    _after_import = importlib.import_module("samebits_imports").after_import
    _after_import("torch", lambda: _start(_wanted))
    if "SAMEBITS_KERNELS" in os.environ:
        importlib.import_module("samebits_compilers").watch(_after_import)
    _run_the_next_sitecustomize()
