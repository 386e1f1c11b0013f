// Only linked: an optimised swap of 16 bytes must stay an instruction, and not become a library's call.
#include "samebits/atomic.hpp"

struct alignas(16) pair {
  double first;
  double second;
};

int main(int count, char** /*arguments*/) {
  static pair shared{};
  samebits::atomic_exch(&shared, {1, static_cast<double>(count)});
}
