#include "api/call.hpp"

#include "api/checks.hpp"
#include "api/columns.hpp"

namespace samebits::detail {
namespace {

void require_usable(const engine& device, const array_view& array, std::string_view name) {
  if (array.size() == 0) return;
  if (array.size() > max_job_elements) {
    throw value_error(std::string(name) + " has " + std::to_string(array.size()) +
                      " elements, past the limit of 2^40");
  }
  if (array.data() == nullptr) throw value_error(std::string(name) + " is a null pointer");
  device.check_location(array, name);
}

}  // namespace

call::call(const context& where)
    : engine_(where._engine()), request_(engine_.request), fault_(engine_.faults()) {
  if (fault_.report == nullptr) fault_ = {&host_word_, &host_report_};
}

call::call(const context& where, const mutable_array_view& out, std::string_view name) : call(where) {
  require_usable(engine_, out, name);
  require_distinct_elements(out, name);
  out_ = out;
  out_name_ = name;
}

void call::admit(const array_view& input, std::string_view name) const {
  require_usable(engine_, input, name);
  if (out_) require_apart(*out_, out_name_, input, name);
}

void* call::scratch(int64_t bytes) {
  if (bytes > request_.scratch_limit) {
    throw memory_error("this call needs " + std::to_string(bytes) +
                       " more bytes of scratch, but its limit leaves " +
                       std::to_string(request_.scratch_limit) + "; raise the scratch limit");
  }
  request_.scratch_limit -= bytes;
  return scratch_.emplace_back(engine_.allocate(bytes)).get();
}

const fault_channel& call::shared_fault() {
  if (fault_.word == nullptr) {
    fault_.word = static_cast<uint64_t*>(scratch(sizeof(uint64_t)));
    engine_.zero(fault_.word, sizeof(uint64_t));
  }
  return fault_;
}

void call::run(job& work) {
  if (work.shape.outer == 0 || work.shape.inner == 0) return;
  if (work.shape.length > max_job_elements / (work.shape.outer * work.shape.inner)) {
    throw value_error("this call has more elements than the limit of 2^40");
  }
  if (work.shape.length != 0 && work.keys.size != 0) {
    work.result.fault = fault_;
    engine_.run(work, request_);
    return;
  }
  work.result.fault = shared_fault();
  if (work.shape.length != 0 && !work.keys.drop_bad) for_each(1, no_bins_task{work.keys.index, fault_});
  if (work.result.table.bins == 0)
    for_each(work.bins(), empty_bins_task{work.bins_of, work.values.code, work.result});
}

void call::for_each(int64_t count, const task& step) const {
  if (count > 0) engine_.for_each(count, step);
}

void call::deliver(job& work, bool may_overflow) {
  const column target = line_of(out());
  if (target.dense && !may_overflow) {
    work.result.out = static_cast<std::byte*>(out().data());
    run(work);
    return;
  }
  const int64_t bins = out().size();
  const mutable_array_view staging(scratch(bins * size_of(target.type)), target.type, {bins});
  shared_fault();
  if (work.result.accumulate) for_each(bins, copy_task{target, line_of(staging), fault_});
  work.result.out = static_cast<std::byte*>(staging.data());
  run(work);
  for_each(bins, copy_task{line_of(staging), target, fault_});
}

void call::end() const {
  if (host_report_.owner != 0) throw_fault(host_report_);
}

}  // namespace samebits::detail
