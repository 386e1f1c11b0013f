#include "api/call.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/memory_place.hpp"
#include "core/scratch_limit.hpp"

namespace samebits::detail {
namespace {

void require_usable(const engine& device, const array_view& array, std::string_view name) {
  if (array.size() == 0) return;
  if (array.size() > max_job_elements) {
    throw value_error(std::string(name) + " has " + std::to_string(array.size()) +
                      " elements, past the limit of 2^40");
  }
  if (array.data() == nullptr) throw value_error(std::string(name) + " is a null pointer");
  require_location(device.device(), array, name);
}

}  // namespace

void require_location(int device, const array_view& array, std::string_view name) {
  const memory_place place = place_of_memory(array.data());
  if (place.suits(device)) return;
  if (device < 0)
    throw value_error(std::string(name) +
                      " is in GPU memory, but the call runs on the CPU; use a CUDA context");
  if (place.device < 0)
    throw value_error(std::string(name) +
                      " is in host memory, but the call runs on a GPU; copy it there first");
  throw value_error(std::string(name) + " is on GPU " + std::to_string(place.device) +
                    ", but the call runs on GPU " + std::to_string(device));
}

call::call(const context& where)
    : engine_(where._engine()), request_(engine_.request), fault_(engine_.faults()) {
  if (fault_.report == nullptr) fault_ = {&host_word_, &host_report_};
}

call::call(const context& where, const mutable_array_view& out, std::string_view name) : call(where) {
  set_output(out, name);
}

void call::set_output(const mutable_array_view& out, std::string_view name) {
  require_usable(engine_, out, name);
  require_distinct_elements(out, name);
  out_ = out;
  out_name_ = name;
}

void call::admit(const array_view& input, std::string_view name) const {
  require_usable(engine_, input, name);
  if (out_) require_apart(*out_, out_name_, input, name);
}

array_view call::admit_packed(const array_view& input, std::string_view name) {
  admit(input, name);
  if (input.size() == 0 || line_of(input).dense) return input;
  const mutable_array_view dense = scratch_array(input.type(), input.shape());
  copy(input, dense);
  return dense;
}

void call::count_as_scratch(int64_t bytes) { spend_scratch(request_.scratch_limit, bytes); }

void* call::scratch(int64_t bytes) {
  count_as_scratch(bytes);
  return scratch_.emplace_back(engine_.scratch(bytes)).get();
}

mutable_array_view call::scratch_array(dtype type, const extents& shape) {
  return {scratch(checked_bytes(type, shape)), type, shape};
}

bin_table call::scratch_table(int64_t bins, const table_layout& layout) {
  void* const memory = scratch(bins * layout.bytes_per_bin());
  engine_.zero(memory, bins * layout.bytes_per_bin());
  return {memory, bins, layout};
}

const fault_channel& call::shared_fault() {
  if (fault_.word == nullptr) {
    fault_.word = static_cast<uint64_t*>(scratch(sizeof(uint64_t)));
    engine_.zero(fault_.word, sizeof(uint64_t));
  }
  return fault_;
}

bool call::has_elements(const job& work) {
  const int64_t row = work.shape.outer * work.shape.inner;
  if (row != 0 && work.shape.length > max_job_elements / row)
    throw value_error("this call has more elements than the limit of 2^40");
  return work.shape.elements() != 0 && work.keys.size != 0;
}

void call::run(job& work) {
  if (!has_elements(work)) return run_without_elements(work);
  work.finish.fault = fault_;
  engine_.run(work, request_);
}

bool call::accumulate_in_place(job& work) {
  // Only a job with fewer slices than keys can gain. Its size then needs no check, since the output has had
  // one.
  if (work.shape.length > work.keys.size || work.shape.elements() == 0) return false;
  work.finish.fault = fault_;
  return engine_.accumulate_in_place(work, request_, line_of(out()));
}

// An index can be bad even if its slices are empty, and with no bins every index is.
void call::run_without_elements(job& work) {
  work.finish.fault = shared_fault();
  if (work.keys.kind == key_kind::index && !work.keys.drop_bad) {
    const check_indices_task check = checking_indices(work);
    for_each(check.indexed.elements(), check);
  }
  for_each(1, publish_fault_task{work});
  if (!work.finish.adds_to_old()) for_each(work.bins(), empty_bins_task{work.finish});
}

void call::for_each(int64_t count, const task& step) const {
  if (count > 0) engine_.for_each(count, step);
}

void call::copy(const array_view& from, const mutable_array_view& to) {
  for_each(to.size(), copy_task{line_of(from), line_of(to), shared_fault()});
}

ranked_keys call::rank_keys(const array_view& keys) {
  if (keys.size() == 0) return {};
  ranked_keys ranked = engine_.rank_keys(line_of(keys), keys.size(), request_.scratch_limit);
  count_as_scratch(ranked.count * size_of(keys.type()) + keys.size() * size_of(ranked.rank_type));
  return ranked;
}

key_groups call::make_groups(job& work) {
  work.finish.fault = shared_fault();
  key_groups made = engine_.make_groups(work, request_.scratch_limit);
  end();
  engine_.wait();
  return made;
}

void call::copy_to_host(void* to, const array_view& dense) const {
  end();
  engine_.wait();
  if (dense.size() > 0) engine_.copy_to_host(to, dense.data(), dense.size() * size_of(dense.type()));
}

mutable_array_view call::results_for(bool may_overflow, bool reads_old) {
  if (out().size() == 0 || (line_of(out()).dense && !may_overflow)) return out();
  const mutable_array_view interim = scratch_array(out().type(), {out().size()});
  shared_fault();
  if (reads_old) copy(out(), interim);
  return interim;
}

void call::end() const {
  if (host_report_.owner != 0) throw_fault(host_report_);
}

}  // namespace samebits::detail
