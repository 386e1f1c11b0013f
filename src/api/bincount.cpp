// Counting keys. For NumPy the keys set the length, and finding it should not cost a second pass over them.
#include <algorithm>

#include "api/call.hpp"
#include "api/checks.hpp"
#include "api/front_end.hpp"

namespace samebits {
namespace {

using namespace detail;

scatter_options as_scatter(const array_view& x, const bincount_options& options) {
  require_integers(x, "x");
  require_rank(x, "x", 1);
  if (options.weights) require_shape(*options.weights, "weights", x.shape());
  return {.reduce = options.weights ? reduction::sum : reduction::count,
          .accumulate = options.accumulate,
          .on_bad_index = options.on_bad_index};
}

// Counts all 256 bytes, then leaves off the zeros at the end.
void count_bytes(const context& where, const array_view& x, int64_t least_size, const array_maker& make) {
  call running(where);
  const mutable_array_view all = running.scratch_array(dtype::int64, {256});
  bincount(where, x, all, {.on_bad_index = bad_index::drop});
  std::array<int64_t, 256> counts{};
  running.copy_to_host(counts.data(), all);
  int64_t size = 256;
  while (size > least_size && counts[size - 1] == 0) --size;
  running.device().copy(make(dtype::int64, {size}).data(), all.data(), size * size_of(dtype::int64));
}

}  // namespace

void bincount(const context& where, const array_view& x, const mutable_array_view& out,
              const bincount_options& options) {
  scatter(where, options.weights.value_or(x), x, out, as_scatter(x, options));
}

void bincount(const context& where, const grouping& x, const mutable_array_view& out,
              const bincount_options& options) {
  scatter(where, options.weights.value_or(x.index()), x, out, as_scatter(x.index(), options));
}

bool detail::bincount_all(const context& where, const given_index& keys,
                          const std::optional<array_view>& weights, std::int64_t least_size,
                          const result_wish& wish, const array_maker& make) {
  const array_view& x = keys.array;
  scatter_options options = keys.options_for(as_scatter(x, {.weights = weights}));
  const array_view values = weights.value_or(x);
  const dtype usual = result_type(options.reduce, values.type());
  const dtype type = wish.type_for(is_float(usual) ? dtype::float64 : usual);
  const auto count_into = [&](int64_t size) {
    const result_description result = describe_scatter(values, size, options, {type});
    const bool fits_groups = keys.groups != nullptr && keys.groups->size() == size;
    scatter_by_rules(where, values, fits_groups ? keys : x, make(type, result.shape), options, {});
    return result.can_fail;
  };

  if (keys.groups != nullptr) return count_into(std::max(keys.groups->size(), least_size));
  const bool is_small_unsigned = x.type() == dtype::uint8 || x.type() == dtype::uint16;
  if (is_small_unsigned && least_size >= int64_t{1} << (8 * size_of(x.type()))) {
    options.on_bad_index = bad_index::drop;
    return count_into(least_size);
  }
  if (x.type() == dtype::uint8 && !weights && type == dtype::int64) {
    count_bytes(where, x, least_size, make);
    return false;
  }
  if (least_size > 1) {
    try {
      count_into(least_size);
      where.wait();
      return false;
    } catch (const index_error&) {
      // A key lies past the least size, so the largest one must be found after all.
    }
  }
  return count_into(std::max(size_for_index(where, x), least_size));
}

}  // namespace samebits
