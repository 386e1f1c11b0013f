#include "api/front_end.hpp"

#include "api/call.hpp"

namespace samebits::detail {

void copy_array(const context& where, const array_view& from, const mutable_array_view& to) {
  if (from.type() != to.type()) return max(where, from, to, {.axes = extents{}});
  call(where).copy(from, to);
}

void zero_dense(const context& where, const mutable_array_view& dense) {
  if (dense.size() > 0) where._engine().zero(dense.data(), dense.size() * size_of(dense.type()));
}

void wait_for_every_stream(const context& where) { where._engine().wait_for_every_stream(); }

void note_zeroed_output(const context& where, const void* data) {
  where._engine().request.zeroed_output = data;
}

std::shared_ptr<void> hold_default_float_mode() { return std::make_shared<default_float_mode>(); }

std::vector<std::string> strategy_names() {
  std::vector<std::string> names;
  for (const strategy method : all_strategies) names.emplace_back(name_of(method));
  return names;
}

void force_strategy(const context& where, int number) {
  where._engine().request.forced = all_strategies[number];
}

}  // namespace samebits::detail
