// For programs built without CUDA, whose GPU tests skip before they get here.
#include <stdexcept>

#include "trials.hpp"

namespace samebits::test {
namespace {

[[noreturn]] void refuse() { throw std::logic_error("this program was built without CUDA"); }

}  // namespace

operation_outcome run_on_gpu(const operation_trial& /*trial*/, place /*where*/) { refuse(); }
bit_list cell_sums_on_gpu(const keyed_trial& /*trial*/, place /*where*/) { refuse(); }
int count_under_lock_on_gpu(int /*turns*/, place /*where*/) { refuse(); }

}  // namespace samebits::test
