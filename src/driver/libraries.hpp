// Which CUlibrary a module belongs to. The driver has no call for that, so it is noted when the program asks
// for a library's module or for one of its functions.
#pragma once

#include <cuda.h>

namespace samebits::driver {

void remember_library(CUmodule module, CUlibrary library);
void remember_library_of(CUfunction function, CUkernel kernel);
// Null for a module that was loaded by itself.
CUlibrary library_of(CUmodule module);

}  // namespace samebits::driver
