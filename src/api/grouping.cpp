#include "samebits/grouping.hpp"

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/front_end.hpp"

namespace samebits {
namespace {

using namespace detail;

void check_offsets(const std::vector<int64_t>& offsets) {
  const auto named = [&](std::size_t at) {
    return "offsets[" + std::to_string(at) + "] is " + std::to_string(offsets[at]);
  };
  if (offsets[0] != 0) throw value_error(named(0) + ", but must be 0");
  for (std::size_t at = 1; at < offsets.size(); ++at) {
    if (offsets[at] < offsets[at - 1])
      throw value_error(named(at) + ", but " + named(at - 1) + "; they must not decrease");
  }
}

}  // namespace

grouping::grouping(const context& where, const array_view& index, std::optional<std::int64_t> size)
    : device_(where.device()) {
  require_integers(index, "index");
  require_rank(index, "index", 1);
  call running(where);
  job work;
  work.shape.length = index.size();
  work.keys.kind = key_kind::index;
  work.keys.index = line_of(running.admit_packed(index, "index"));
  work.keys.size = size ? *size : size_for_index(where, index);
  if (work.keys.size < 0 || work.keys.size > max_job_elements)
    throw value_error("size is " + std::to_string(work.keys.size) + ", but must be from 0 to 2^40");
  groups_ = std::make_shared<key_groups>(running.make_groups(work));
}

grouping grouping::from_offsets(const context& where, const array_view& offsets) {
  require_integers(offsets, "offsets");
  require_rank(offsets, "offsets", 1);
  if (offsets.size() == 0)
    throw value_error("offsets is empty, but needs one more element than there are groups");
  call running(where);
  running.admit(offsets, "offsets");
  const mutable_array_view starts = running.scratch_array(dtype::int64, offsets.shape());
  copy_array(where, offsets, starts);
  std::vector<int64_t> on_host(offsets.size());
  running.copy_to_host(on_host.data(), starts);
  check_offsets(on_host);

  const int64_t size = offsets.size() - 1;
  const mutable_array_view index =
      running.scratch_array(size <= INT32_MAX ? dtype::int32 : dtype::int64, {on_host.back()});
  running.for_each(index.size(),
                   keys_of_offsets_task{static_cast<const int64_t*>(starts.data()), size, line_of(index)});
  return grouping(where, index, size);
}

std::int64_t grouping::size() const { return groups_->size; }
std::int64_t grouping::length() const { return groups_->length; }
array_view grouping::index() const { return {groups_->keys, groups_->key_type, {length()}}; }

}  // namespace samebits
