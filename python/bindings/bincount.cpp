// NumPy's bincount: the keys set the length, and finding it should not cost a second pass over them.
#include <algorithm>

#include "api/checks.hpp"
#include "api/operation.hpp"
#include "array_call.hpp"
#include "module.hpp"
#include "options.hpp"

namespace samebits::python {
namespace {

struct counting {
  array_call& call;
  array_view keys;
  std::optional<array_view> weights;
  dtype type;

  output into(std::int64_t size, bad_index on_bad_index) const {
    output result = call.allocate(type, {size}, keys.size());
    const bool may_overflow = detail::may_overflow(weights ? reduction::sum : reduction::count,
                                                   weights.value_or(keys).type(), type, keys.size());
    call.run(
        [&](const context& where) {
          bincount(where, keys, result.view, {.weights = weights, .on_bad_index = on_bad_index});
        },
        on_bad_index == bad_index::raise || may_overflow);
    return result;
  }

  // Counts all 256 bytes, then leaves off the zeros at the end.
  output of_bytes(std::int64_t least_size) const {
    const output all = into(256, bad_index::drop);
    std::array<std::int64_t, 256> counts{};
    call.run([&](const context& where) {
      where._engine().copy_to_host(counts.data(), all.view.data(), sizeof counts);
    });
    std::int64_t size = 256;
    while (size > least_size && counts[size - 1] == 0) --size;
    return call.copy({all.view.data(), type, {size}});
  }

  output result(std::int64_t least_size) const {
    const bool is_small_unsigned = keys.type() == dtype::uint8 || keys.type() == dtype::uint16;
    if (is_small_unsigned && least_size >= std::int64_t{1} << (8 * size_of(keys.type())))
      return into(least_size, bad_index::drop);
    if (keys.type() == dtype::uint8 && !weights && type == dtype::int64) return of_bytes(least_size);
    if (least_size > 1) {
      try {
        return into(least_size, bad_index::raise);
      } catch (const index_error&) {
        // A key lies past minlength, so the largest one must be found after all.
      }
    }
    std::int64_t size = 0;
    call.run([&](const context& where) { size = size_for_index(where, keys); });
    return into(std::max(size, least_size), bad_index::raise);
  }
};

// Rewords "index[3] is -1, outside ...", whose advice is about options that bincount does not have.
[[noreturn]] void throw_negative_key(std::string_view message) {
  const std::size_t position = message.find('[');
  const std::string cause(message.substr(position, message.find(',') - position));
  const nb::object kind = nb::module_::import_("samebits._scatter").attr("NegativeKeyError");
  PyErr_SetString(kind.ptr(), ("x" + cause + ", but bincount needs keys that are not negative").c_str());
  throw nb::python_error();
}

nb::object count_keys(nb::handle x, nb::handle weights_array, nb::handle minlength, nb::handle type) {
  array_call call;
  const array_view keys = call.read_keys(x, "x");
  detail::require_integers(keys, "x");
  detail::require_rank(keys, "x", 1);
  std::optional<array_view> weights;
  if (!weights_array.is_none()) weights = call.read(weights_array, "weights");
  dtype usual = weights ? result_type(reduction::sum, weights->type()) : dtype::int64;
  if (detail::is_float(usual)) usual = dtype::float64;
  const counting count{call, keys, weights, type.is_none() ? call.usual(usual) : dtype_from(type)};
  try {
    return call.finish(count.result(size_from(minlength, "minlength")));
  } catch (const index_error& error) {
    throw_negative_key(error.what());
  }
}

}  // namespace

void bind_bincount(nb::module_& module) { bind_function(module, "bincount", count_keys); }

}  // namespace samebits::python
