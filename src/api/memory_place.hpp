// Where an array's memory lives, and who can read it there. Every call and accumulator asks here.
#pragma once

#include <cstdint>

namespace samebits::detail {

struct memory_place {
  enum class kind : std::uint8_t { pageable, pinned, managed, gpu };

  kind type = kind::pageable;
  // For memory on a GPU.
  int device = -1;

  // -1 is the CPU. A GPU could read host memory, but only slowly and out of step with the host.
  bool suits(int reader) const { return type == kind::managed || device == reader; }
};

// Never starts CUDA, so everything is pageable until a CUDA context has been made.
memory_place place_of_memory(const void* address);

}  // namespace samebits::detail
