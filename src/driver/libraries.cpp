#include "driver/libraries.hpp"

#include "driver/real.hpp"
#include "driver/registry.hpp"

namespace samebits::driver {

void remember_library(CUmodule module, CUlibrary library) {
  registry<CUmodule, CUlibrary>::set(module, library);
}

void remember_library_of(CUfunction function, CUkernel kernel) {
  CUmodule module = nullptr;
  CUlibrary library = nullptr;
  if (SAMEBITS_REAL(cuFuncGetModule)(&module, function) == CUDA_SUCCESS &&
      SAMEBITS_REAL(cuKernelGetLibrary)(&library, kernel) == CUDA_SUCCESS) {
    remember_library(module, library);
  }
}

CUlibrary library_of(CUmodule module) { return registry<CUmodule, CUlibrary>::find(module); }

}  // namespace samebits::driver
