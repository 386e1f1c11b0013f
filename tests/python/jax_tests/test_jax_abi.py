"""python/bindings/xla_abi.hpp agrees with the header of the JAX that is installed."""

import shutil
import subprocess
from pathlib import Path

import pytest

BINDINGS = Path(__file__).parents[3] / "python" / "bindings"

# Our record, XLA's, and each of our fields with its name there.
RECORDS = {
    ("version", "Api_Version"): "major=major_version minor=minor_version",
    ("metadata", "Metadata"): "written_for=api_version traits=traits",
    ("metadata_request", "Metadata_Extension"): "head.kind=extension_base.type answer=metadata",
    ("text", "ByteSpan"): "data=ptr length=len",
    ("number", "Scalar"): "value=value",
    ("array", "Buffer"): "type=dtype data=data rank=rank shape=dims",
    ("error_request", "Error_Create_Args"): "message=message code=errc",
    ("error_disposal", "Error_Destroy_Args"): "unwanted=error",
    ("stream_request", "Stream_Get_Args"): "call=ctx stream=stream",
    ("memory_request", "DeviceMemory_Allocate_Args"): "call=ctx bytes=size alignment=alignment memory=data",
    ("memory_return", "DeviceMemory_Free_Args"): "call=ctx bytes=size memory=data",
    ("services", "Api"): """offered=api_version make_error=XLA_FFI_Error_Create
        drop_error=XLA_FFI_Error_Destroy find_stream=XLA_FFI_Stream_Get
        allocate=XLA_FFI_DeviceMemory_Allocate deallocate=XLA_FFI_DeviceMemory_Free""",
    ("frame", "CallFrame"): """head.extensions=extension_start runtime=api call=ctx
        inputs.count=args.size inputs.items=args.args outputs.count=rets.size outputs.items=rets.rets
        attributes.count=attrs.size attributes.names=attrs.names attributes.values=attrs.attrs""",
}
TYPES = ["PRED", "S8", "S16", "S32", "S64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"]
NUMBERS = {
    "major_version": "API_MAJOR",
    "asks_for_metadata": "Extension_Metadata",
    "status::invalid_argument": "Error_Code_INVALID_ARGUMENT",
    "status::out_of_memory": "Error_Code_RESOURCE_EXHAUSTED",
    "status::out_of_range": "Error_Code_OUT_OF_RANGE",
    "status::internal": "Error_Code_INTERNAL",
    **{f"type_numbers[{number}]": f"DataType_{name}" for number, name in enumerate(TYPES)},
}


def claims():
    for (ours, theirs), fields in RECORDS.items():
        for field, original in (pair.split("=") for pair in fields.split()):
            yield f"offsetof({ours}, {field}) == offsetof(XLA_FFI_{theirs}, {original})"
            yield f"sizeof({ours}{{}}.{field}) == sizeof(XLA_FFI_{theirs}{{}}.{original})"
    for ours, theirs in NUMBERS.items():
        yield f"int({ours}) == int(XLA_FFI_{theirs})"


@pytest.mark.skipif(shutil.which("c++") is None, reason="no C++ compiler")
def test_every_offset_and_number_is_xlas():
    headers = pytest.importorskip("jax").ffi.include_dir()
    source = (
        '#include "xla_abi.hpp"\n#include "xla/ffi/api/c_api.h"\nusing namespace samebits::python::xla;\n'
    )
    source += "".join(f"static_assert({claim});\n" for claim in claims())
    command = ["c++", "-std=c++20", "-fsyntax-only", "-I", BINDINGS, "-isystem", headers, "-x", "c++", "-"]
    subprocess.run(command, input=source, text=True, check=True)
