"""For the mock driver: `mock_program.py IMAGE KERNEL[@STREAM[@ARRAYS]]...` launches each kernel once.

Every eight bytes of the arguments point to another array, unless ARRAYS is "same". Launches share them.
"""

import ctypes
import sys
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
module, function, launch = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuModuleLoadData(ctypes.byref(module), Path(sys.argv[1]).read_bytes() + b"\0")
# As the CUDA runtime finds its functions.
driver.cuGetProcAddress_v2(b"cuLaunchKernel", ctypes.byref(launch), 13000, 0, None)
launch = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *[ctypes.c_uint] * 7, *[ctypes.c_void_p] * 3)(
    launch.value
)

arrays = (ctypes.c_uint64 * 4096)()
for at in range(len(arrays)):
    driver.cuMemAlloc_v2(ctypes.byref(arrays, 8 * at), 4096)
same = (ctypes.c_uint64 * 4096)(*[arrays[0]] * 4096)

for request in sys.argv[2:]:
    name, stream, which = (*request.split("@"), "", "")[:3]
    start = ctypes.addressof(same if which == "same" else arrays)
    arguments = (ctypes.c_void_p * 64)(*(start + 8 * 48 * at for at in range(64)))
    driver.cuModuleGetFunction(ctypes.byref(function), module, name.encode())
    print(name, launch(function, 8, 1, 1, 256, 1, 1, 0, int(stream or 5), arguments, None))
