#include "api/operation.hpp"

#include "api/checks.hpp"

namespace samebits::detail {
namespace {

bool is_arg(reduction reduce) { return reduce == reduction::argmin || reduce == reduction::argmax; }
bool is_bitwise(reduction reduce) { return reduce >= reduction::bit_and; }
bool is_additive(reduction reduce) { return reduce <= reduction::count; }

void set_result(job& work, dtype type, const result_options& options) {
  job_result& result = work.result;
  if (options.accumulate && (options.fill || is_arg(result.reduce))) {
    throw value_error("accumulate cannot be combined with " +
                      std::string(options.fill ? "fill" : name_of(result.reduce)));
  }
  result.type = type;
  result.accumulate = options.accumulate;
  if (options.fill) {
    const auto [bits, fits] = convert(options.fill->bits(), options.fill->type(), type);
    if (!fits) {
      throw value_error("fill is " + text_of(to_double(options.fill->bits(), options.fill->type())) +
                        ", which " + text_of(type) + " cannot hold");
    }
    result.has_fill = true;
    result.fill = bits;
  }
  // An empty bin and one that holds the values' identity have the same word, but not in another type.
  const bool changes_type =
      !is_additive(result.reduce) && !is_arg(result.reduce) && type != result.value_type;
  work.counted =
      work.bins_of != family::count && (work.counted || result.accumulate || result.has_fill || changes_type);
}

// Value and position share a word if they can. Otherwise a first job finds each bin's winning value.
void find_positions(call& running, job& work) {
  if (size_of(work.result.value_type) <= 4 && work.shape.length < UINT32_MAX) {
    work.values.take = transform::value_and_position;
    work.result.position_mask = UINT32_MAX;
  } else {
    job winners = work;
    winners.counted = false;
    winners.result = {.out = static_cast<std::byte*>(running.scratch(8 * work.bins())),
                      .type = dtype::uint64,
                      .raw_words = true};
    // After a fault the winners are not written, but the second job still reads them.
    running.zero(winners.result.out, 8 * work.bins());
    running.run(winners);
    work.values.take = transform::position_of_winner;
    work.values.winners = reinterpret_cast<const uint64_t*>(winners.result.out);
    work.result.position_mask = UINT64_MAX;
  }
  work.bins_of = family::fold64;
}

}  // namespace

bool may_overflow(reduction reduce, dtype values, dtype out, int64_t length, bool accumulate) {
  if (is_float(out)) return false;
  if (is_arg(reduce)) return out != dtype::int64;
  if (!is_additive(reduce)) return out != values;
  if (accumulate || size_of(out) < 8) return true;
  if (reduce == reduction::count) return false;
  // Short sums of narrow integers cannot fill 63 bits.
  const int bits = 8 * size_of(values) + 1 + bit_width(length);
  return bits > 63 || (out == dtype::uint64 && is_signed_integer(values));
}

void check_result_type(reduction reduce, dtype values, dtype out) {
  const dtype usual = result_type(reduce, values);
  const bool loses_fraction = is_float(usual) && !is_float(out);
  const bool needs_integer = (is_bitwise(reduce) || is_arg(reduce)) && is_float(out);
  if (!loses_fraction && !needs_integer && (out != dtype::boolean || usual == dtype::boolean)) return;
  throw type_error("the " + std::string(name_of(reduce)) + " of " + text_of(values) +
                   " cannot be stored as " + text_of(out) + "; use " + text_of(usual) + " or another " +
                   (is_float(usual) ? "float" : "integer") + " type");
}

void set_operation(job& work, reduction reduce, bool skip_nan) {
  if (reduce > reduction::bit_xor) throw value_error("reduce is not one of the reductions");
  job_values& values = work.values;
  const dtype type = values.take == transform::square ? dtype::float64 : values.source.type;
  work.result.reduce = reduce;
  work.result.value_type = type;
  work.result.skip_nan = skip_nan;
  values.skip_nan = skip_nan && values.source.present && is_float(values.source.type);
  work.counted = reduce == reduction::mean;

  if (reduce == reduction::count) {
    work.bins_of = family::count;
    values.source.present = values.skip_nan;
  } else if (is_additive(reduce)) {
    work.bins_of = !is_float(type)          ? family::integer_sum
                   : type == dtype::float64 ? family::float64_sum
                                            : family::float32_sum;
  } else if (is_bitwise(reduce) && is_float(type)) {
    throw type_error("the reduction \"" + std::string(name_of(reduce)) + "\" needs integers or bool, not " +
                     text_of(type));
  } else {
    work.bins_of = size_of(type) <= 4 ? family::fold32 : family::fold64;
    values.code = make_fold_code(reduce, type);
  }
}

void reduce_into_output(call& running, job& work, reduction reduce, const result_options& options) {
  set_operation(work, reduce, options.skip_nan);
  check_result_type(reduce, work.result.value_type, running.out().type());
  set_result(work, running.out().type(), options);
  if (is_arg(reduce)) find_positions(running, work);
  running.deliver(work, may_overflow(reduce, work.result.value_type, work.result.type, work.shape.length,
                                     options.accumulate));
}

}  // namespace samebits::detail
