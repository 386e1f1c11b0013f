"""`samebits info`, and what the other commands need to know about devices."""

import samebits
from samebits import _core, _devices
from samebits.cli._errors import UserError
from samebits.cli._output.report import Field, Report


def has_gpu() -> bool:
    return _core.cuda_device_count() > 0


def require_gpu() -> None:
    if not has_gpu():
        cause = "no GPU or driver was found" if _core.built_with_cuda() else "this build has no CUDA"
        raise UserError(f"cannot use --device cuda: {cause}; --device cpu gives the same result")


def info() -> Report:
    facts = {
        "version": samebits.__version__,
        "instruction_set": _devices.description("cpu"),
        "threads": samebits.get_num_threads(),
        "built_with_cuda": _core.built_with_cuda(),
    }
    devices = {device: _devices.description(device) for device in _devices.devices()}
    rows = {name.replace("_", " "): str(fact) for name, fact in facts.items()}
    rows["built with cuda"] = "yes" if facts["built_with_cuda"] else "no"
    rows |= {"devices": ", ".join(devices)} | {name: devices[name] for name in devices if name != "cpu"}
    fields = [Field("name", list(rows), is_text=True), Field("value", list(rows.values()), is_text=True)]
    listed = [{"name": name, "description": words} for name, words in devices.items()]
    return Report(facts | {"devices": listed}, fields, shown=fields)
