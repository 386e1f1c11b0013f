// A __shared__ variable is a static one. The linker puts them all side by side (see join_kernels.sh), so that
// they can be poisoned, saved and restored as one.
#pragma once

#include <cstddef>

extern "C" __attribute__((weak, visibility("hidden"))) unsigned char __start_emulated_shared[];
extern "C" __attribute__((weak, visibility("hidden"))) unsigned char __stop_emulated_shared[];

namespace samebits::emulator::shared_variables {

inline unsigned char* begin() { return __start_emulated_shared; }
inline std::size_t size() { return __stop_emulated_shared - __start_emulated_shared; }
inline bool hold(const void* address) { return begin() <= address && address < begin() + size(); }

// memcpy and memset, which AddressSanitizer would stop at the gaps that it leaves between the variables.
inline void copy(void* to, const void* from) {
  std::size_t count = size();
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

inline void fill(unsigned char byte) {
  void* to = begin();
  std::size_t count = size();
  asm volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(byte) : "memory");
}

}  // namespace samebits::emulator::shared_variables
