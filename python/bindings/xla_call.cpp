#include "xla_call.hpp"

#include <algorithm>
#include <string>

#include "array_call.hpp"

namespace samebits::python {
namespace {

bool succeeded(const xla::frame& frame, xla::error* outcome) {
  if (outcome == nullptr) return true;
  xla::error_disposal disposal{.unwanted = outcome};
  frame.runtime->drop_error(&disposal);
  return false;
}

// XLA reuses memory in the order of the stream that it gave us, so scratch can go back at once.
class xla_allocator final : public scratch_allocator {
 public:
  explicit xla_allocator(const xla::frame& frame) : frame_(frame) {}

  void* allocate(std::size_t bytes, int /*device*/, CUstream_st* /*stream*/) override {
    xla::memory_request request{.call = frame_.call, .bytes = bytes, .alignment = 16};
    if (succeeded(frame_, frame_.runtime->allocate(&request))) return request.memory;
    throw memory_error("JAX's allocator has no room for " + std::to_string(bytes) +
                       " bytes of scratch; free some arrays, or call samebits.set_scratch_limit");
  }

  void deallocate(void* memory, std::size_t bytes, int /*device*/,
                  CUstream_st* /*stream*/) noexcept override {
    xla::memory_return loan{.call = frame_.call, .bytes = bytes, .memory = memory};
    succeeded(frame_, frame_.runtime->deallocate(&loan));
  }

 private:
  const xla::frame& frame_;
};

// XLA has made the stream's GPU the current one.
context gpu_context(const xla::frame& frame) {
  xla::stream_request request{.call = frame.call};
  if (!succeeded(frame, frame.runtime->find_stream(&request))) throw device_error("XLA gave no CUDA stream");
  context where = context::cuda(static_cast<CUstream_st*>(request.stream));
  where.set_allocator(std::make_shared<xla_allocator>(frame));
  return where;
}

mutable_array_view view_of(const xla::array_list& arrays, int position) {
  if (position >= arrays.count) throw value_error("the call has too few arrays");
  const xla::array& array = *arrays.items[position];
  const int* const found = std::ranges::find(xla::type_numbers, array.type);
  if (found == std::end(xla::type_numbers))
    throw type_error("an array has XLA's type " + std::to_string(array.type) + ", which is not supported");
  return {array.data, static_cast<dtype>(found - xla::type_numbers),
          std::span(array.shape, static_cast<std::size_t>(array.rank))};
}

// XLA refuses a version later than its own, and in time drops the early ones.
void state_version(const xla::frame& frame, xla::metadata& answer) {
  const int offered = frame.runtime != nullptr ? frame.runtime->offered.minor : xla::oldest_minor_version;
  answer.written_for = {
      {sizeof(xla::version)}, xla::major_version, std::min(offered, xla::newest_minor_version)};
  // Not for XLA's CUDA graphs, which would keep the address of scratch that has been given back.
  answer.traits = 0;
}

xla::error* report(const xla::frame& frame, xla::status code, const std::exception& thrown) {
  const std::string message = std::string("samebits: ") + thrown.what();
  xla::error_request request{.message = message.c_str(), .code = code};
  return frame.runtime->make_error(&request);
}

}  // namespace

xla_call::xla_call(const xla::frame& frame, bool on_gpu)
    : frame_(frame), where_(on_gpu ? gpu_context(frame) : context::cpu()) {
  where_.set_scratch_limit(settings.scratch_limit);
  detail::force_strategy(where_, settings.forced_strategy);
}

array_view xla_call::input(int position) const { return view_of(frame_.inputs, position); }
mutable_array_view xla_call::output() const { return view_of(frame_.outputs, 0); }

const void* xla_call::attribute(std::string_view name) const {
  const xla::attribute_list& all = frame_.attributes;
  for (std::int64_t at = 0; at < all.count; ++at) {
    if (std::string_view(all.names[at]->data, all.names[at]->length) == name) return all.values[at];
  }
  throw value_error("the call has no attribute " + std::string(name));
}

std::int64_t xla_call::integer(std::string_view name) const {
  return *static_cast<const std::int64_t*>(static_cast<const xla::number*>(attribute(name))->value);
}

std::string_view xla_call::text(std::string_view name) const {
  const auto* const found = static_cast<const xla::text*>(attribute(name));
  return {found->data, found->length};
}

xla::error* serve(const xla::frame& frame, bool on_gpu, void (*work)(const xla_call&)) noexcept {
  xla::extension* const extension = frame.head.extensions;
  if (extension != nullptr && extension->kind == xla::asks_for_metadata) {
    state_version(frame, *reinterpret_cast<xla::metadata_request*>(extension)->answer);
    return nullptr;
  }
  try {
    work(xla_call(frame, on_gpu));
    return nullptr;
  } catch (const std::invalid_argument& thrown) {
    return report(frame, xla::status::invalid_argument, thrown);
  } catch (const overflow_error& thrown) {
    return report(frame, xla::status::out_of_range, thrown);
  } catch (const memory_error& thrown) {
    return report(frame, xla::status::out_of_memory, thrown);
  } catch (const std::exception& thrown) {
    return report(frame, xla::status::internal, thrown);
  }
}

}  // namespace samebits::python
