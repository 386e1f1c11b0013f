#include "samebits/context.hpp"

#include "api/describe.hpp"
#include "api/engine.hpp"
#include "cpu/backend.hpp"

namespace samebits {

context context::cpu() { return context(detail::make_cpu_engine()); }

context context::cuda(CUstream_st* stream, int device) {
  return context(detail::make_cuda_engine(stream, device));
}

void context::wait() const { engine_->wait(); }

void context::set_scratch_limit(std::size_t bytes) const {
  engine_->request.scratch_limit = static_cast<std::int64_t>(std::min<std::size_t>(bytes, INT64_MAX));
}

void context::set_allocator(std::shared_ptr<scratch_allocator> allocator) const {
  engine_->lender = std::move(allocator);
}

bool context::is_cuda() const { return device() >= 0; }
int context::device() const { return engine_->device(); }
std::string context::description() const { return engine_->description(); }

void set_num_threads(int count) {
  if (count < 0)
    throw value_error("the number of threads is " + std::to_string(count) + ", but must not be negative");
  detail::cpu::set_thread_count(count);
}

int get_num_threads() { return detail::cpu::thread_count(); }

bool detail::is_capturing(const context& where) { return where._engine().is_capturing(); }

void detail::read_words(const context& where, std::span<const std::uint64_t> words,
                        std::span<std::uint64_t> on_host) {
  where._engine().copy_to_host(on_host.data(), words.data(), static_cast<std::int64_t>(words.size_bytes()));
}

}  // namespace samebits
