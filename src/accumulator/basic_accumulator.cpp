#include "accumulator/file_format.hpp"
#include "accumulator/files.hpp"
#include "accumulator/state.hpp"
#include "api/front_end.hpp"
#include "samebits/accumulator.hpp"

namespace samebits::detail {
namespace {

template <class Derived>
accumulator_contents decode_as(const context& where, std::span<const std::byte> bytes,
                               const std::string& name) {
  accumulator_contents found = decode(bytes, name);
  const bool is_histogram = found.description.is_histogram();
  if (is_histogram != std::is_same_v<Derived, histogram_accumulator>) {
    throw value_error(name + (is_histogram ? " holds a histogram, not a plain accumulator"
                                           : " holds a plain accumulator, not a histogram"));
  }
  if (where.is_cuda()) return found.copy_to(where);
  found.where = where;
  return found;
}

}  // namespace

template <class Derived>
basic_accumulator<Derived>::basic_accumulator(accumulator_contents&& contents)
    : contents_(std::make_unique<accumulator_contents>(std::move(contents))) {}

template <class Derived>
basic_accumulator<Derived>::basic_accumulator(const basic_accumulator& other)
    : basic_accumulator(other.contents_->copy()) {}

template <class Derived>
basic_accumulator<Derived>::basic_accumulator(basic_accumulator&& other) noexcept = default;

template <class Derived>
basic_accumulator<Derived>& basic_accumulator<Derived>::operator=(const basic_accumulator& other) {
  if (this != &other) *this = basic_accumulator(other);
  return *this;
}

template <class Derived>
basic_accumulator<Derived>& basic_accumulator<Derived>::operator=(basic_accumulator&& other) noexcept =
    default;

template <class Derived>
basic_accumulator<Derived>::~basic_accumulator() = default;

template <class Derived>
const context& basic_accumulator<Derived>::where() const {
  return contents_->where;
}

template <class Derived>
const extents& basic_accumulator<Derived>::shape() const {
  return contents_->description.shape;
}

template <class Derived>
std::int64_t basic_accumulator<Derived>::nbytes() const {
  int64_t bytes = 0;
  for (const growing_table& table : contents_->tables) bytes += table.bytes();
  return bytes;
}

template <class Derived>
Derived& basic_accumulator<Derived>::operator+=(const Derived& other) {
  contents_->require_mergeable(*other.contents_);
  contents_->merge(*other.contents_);
  return static_cast<Derived&>(*this);
}

template <class Derived>
Derived basic_accumulator<Derived>::to(const context& where) const {
  return Derived(contents_->copy_to(where));
}

template <class Derived>
std::vector<std::byte> basic_accumulator<Derived>::to_bytes() const {
  return encode(*contents_);
}

template <class Derived>
Derived basic_accumulator<Derived>::from_bytes(const context& where, std::span<const std::byte> bytes) {
  return Derived(decode_as<Derived>(where, bytes, "the data"));
}

template <class Derived>
void basic_accumulator<Derived>::save(const std::filesystem::path& path) const {
  replace_file(path, to_bytes());
}

template <class Derived>
Derived basic_accumulator<Derived>::load(const context& where, const std::filesystem::path& path) {
  return Derived(decode_as<Derived>(where, read_saved_file(path), path.string()));
}

template <class Derived>
state_layout basic_accumulator<Derived>::layout() const {
  return layout_of(*contents_);
}

template <class Derived>
buffer basic_accumulator<Derived>::state(const state_layout& agreed) const {
  return state_of(*contents_, agreed);
}

template <class Derived>
reduction basic_accumulator<Derived>::state_reduction() const {
  return contents_->tables.front().kind().is_fold() ? reduction::max : reduction::sum;
}

template <class Derived>
void basic_accumulator<Derived>::set_state(const array_view& state, const state_layout& agreed) {
  contents_->tables = tables_from_state(*contents_, state, agreed);
}

template class basic_accumulator<accumulator>;
template class basic_accumulator<histogram_accumulator>;

}  // namespace samebits::detail
