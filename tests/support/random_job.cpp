#include "support/random_job.hpp"

namespace samebits::test {
namespace {

int64_t random_size(dice& roll, bool large) {
  if (large) return roll.between(1'500'000, 3'000'000);
  const double which = roll.fraction();
  if (which < 0.02) return 0;
  if (which < 0.25) return roll.up_to(70);
  if (which < 0.55) return roll.between(70, 5000);
  if (which < 0.92) {
    if (roll.chance(0.6)) return roll.between(5000, 70'000);
    const int64_t tiles = int64_t{1} << roll.between(5, 16);
    return tiles + roll.between(-1, 1);
  }
  return roll.between(70'000, 400'000);
}

}  // namespace

std::unique_ptr<random_job> random_job::make(const job_recipe& recipe) {
  switch (recipe.kind) {
    case job_kind::whole_array:
    case job_kind::along_axes:
    case job_kind::float_axes:
      return make_reduce_job(recipe);
    case job_kind::add_sum:
      return make_add_sum_job(recipe);
    case job_kind::histogram:
    case job_kind::histogram_nd:
      return make_histogram_job(recipe);
    case job_kind::group_by:
      return make_group_by_job(recipe);
    default:
      return make_scatter_job(recipe);
  }
}

random_job::random_job(const job_recipe& recipe)
    : roll(recipe.seed * 10 + static_cast<int>(recipe.kind)),
      size(random_size(roll, recipe.large)),
      large_(recipe.large),
      plain_(roll.chance(large_ || recipe.kind == job_kind::float_rows ? 0.8 : 0.55)),
      description_(std::string(job_kind_names[static_cast<int>(recipe.kind)]) + ", seed " +
                   std::to_string(recipe.seed)) {}

void random_job::note(std::string_view name, const std::string& text) {
  description_ += "\n  " + std::string(name) + ": " + text;
}

int64_t random_job::random_bin_count() {
  if (large_) return roll.chance(0.4) ? roll.between(100'000, 1'200'000) : roll.up_to(100'000);
  if (roll.chance(size > 5000 ? 0.2 : 0.03)) return roll.between(20'000, 300'000);
  if (roll.chance(0.7)) return roll.up_to(20'000);
  const int64_t power = int64_t{2} << roll.below(16);
  return power + roll.between(-1, 1);
}

host_array random_job::input(std::string_view name, dtype type, const dims& shape,
                             const sample<element_bits>& elements, bool may_broadcast) {
  host_array array = plain_ || roll.chance(0.25) ? host_array::blank(type, shape)
                                                 : blank_with_random_layout(roll, type, shape, may_broadcast);
  array.assign(elements.items);
  note(name, array.description() + ", " + std::string(elements.kind));
  return array;
}

host_array random_job::random_input(std::string_view name, dtype type, const dims& shape,
                                    bool may_broadcast) {
  return input(name, type, shape, random_values(roll, type, product(shape)), may_broadcast);
}

void random_job::choose_rule(dtype values, bool may_accumulate, bool may_fill) {
  const reduction last = facts_of(values).is_float() ? reduction::argmax : reduction::bit_xor;
  if (roll.chance(0.7)) rule.reduce = static_cast<reduction>(roll.between(0, static_cast<int>(last)));
  if (roll.chance(0.25)) choose_product(values);
  const bool is_arg = rule.reduce == reduction::argmin || rule.reduce == reduction::argmax;
  const bool can_go_on =
      rule.weights ? rule.reduce == reduction::sum : !is_arg && rule.reduce < reduction::var;
  rule.skip_nan = roll.chance(0.25);
  rule.accumulate = may_accumulate && can_go_on && roll.chance(0.2);
  if (may_fill && !rule.accumulate && roll.chance(0.15)) rule.fill = 1;
}

void random_job::choose_product(dtype values) {
  rule.reduce = roll.one_of(
      {reduction::sum, reduction::sum, reduction::mean, reduction::var, reduction::std, reduction::norm});
  if (rule.reduce <= reduction::mean) rule.weights = roll.chance(0.6) ? values : random_type(roll);
  if (rule.reduce == reduction::var || rule.reduce == reduction::std) rule.ddof = roll.one_of({0, 0, 1, 3});
}

std::optional<host_array> random_job::random_weights(const dims& shape) {
  if (!rule.weights) return std::nullopt;
  return random_input("weights", *rule.weights, shape);
}

dtype random_job::random_result_type(dtype values) {
  const dtype usual =
      rule.weights ? result_type(rule.reduce, values, *rule.weights) : result_type(rule.reduce, values);
  if (roll.chance(0.7)) return usual;
  const bool may_be_float = rule.reduce <= reduction::max;
  if (facts_of(usual).is_float() || (may_be_float && roll.chance(0.6))) return random_float_type(roll);
  const dtype integer = random_integer_type(roll);
  return integer == dtype::boolean ? usual : integer;
}

host_array random_job::random_output(dtype values, const dims& shape) {
  const dtype type = random_result_type(values);
  if (rule.fill && facts_of(type).is_float()) rule.fill = roll.one_of<double>({0.1, -0.0, NAN, -1e300});
  note("reduce", std::string(name_of(rule.reduce)) + (rule.accumulate ? ", accumulate" : "") +
                     (rule.skip_nan ? ", skip_nan" : "") + (rule.fill ? ", fill" : "") +
                     (rule.ddof != 0 ? ", ddof " + std::to_string(rule.ddof) : ""));
  if (rule.accumulate) return random_input("out", type, shape, false);
  constexpr int64_t margin = 64;
  host_array out = plain_ ? host_array::blank(type, shape, row_major_steps(shape, size_of(type)), margin)
                          : blank_with_random_layout(roll, type, shape, false);
  note("out", out.description());
  return out;
}

}  // namespace samebits::test
