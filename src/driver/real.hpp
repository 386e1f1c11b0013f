// Calls to the real driver.
#pragma once

#include <cuda.h>

#include <stdexcept>

namespace samebits::driver {

// Null if this driver has no such function.
void* real_address(const char* name);

template <class Signature>
struct real_function;

template <class... Parameters>
struct real_function<CUresult(Parameters...)> {
  void* address;

  CUresult operator()(Parameters... arguments) const {
    return address == nullptr ? CUDA_ERROR_NOT_SUPPORTED
                              : reinterpret_cast<CUresult (*)(Parameters...)>(address)(arguments...);
  }
};

#define SAMEBITS_REAL_NAMED(NAME, SIGNATURE)                             \
  ([] {                                                                  \
    static void* const address = ::samebits::driver::real_address(NAME); \
    return ::samebits::driver::real_function<SIGNATURE>{address};        \
  }())
#define SAMEBITS_QUOTED(NAME) #NAME
// cuda.h's macros turn a name into that of its newest version first.
#define SAMEBITS_REAL(NAME) SAMEBITS_REAL_NAMED(SAMEBITS_QUOTED(NAME), decltype(NAME))

class driver_error : public std::runtime_error {
 public:
  explicit driver_error(CUresult status);
};

inline void require(CUresult status) {
  if (status != CUDA_SUCCESS) throw driver_error(status);
}

// While this lives, the context (if one is given) is current, and this thread's calls cannot spoil another
// stream's capture.
class working_in {
 public:
  explicit working_in(CUcontext context);
  ~working_in();
  working_in(const working_in&) = delete;
  working_in& operator=(const working_in&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_pushed_ = false;
};

}  // namespace samebits::driver
