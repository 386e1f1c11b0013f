// Random calls of scatter, bincount and group_by.
#include <algorithm>

#include "samebits/scatter.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

// The numbers in an index array, with -1 for each that is outside 0..limit - 1.
struct checked_index {
  std::vector<int64_t> numbers;
  std::string first_error;

  checked_index(const std::string& name, const host_array& index, int64_t limit) {
    for (const element_bits bits : index.elements()) {
      const long double value = value_of(bits, index.type);
      const bool good = value >= 0 && value < limit;
      if (!good && first_error.empty()) {
        first_error = "index_error: " + name + "[" + std::to_string(numbers.size()) + "] is " +
                      (value < 0 ? "-" : "") + std::to_string(static_cast<std::uint64_t>(std::abs(value))) +
                      ",";
      }
      numbers.push_back(good ? static_cast<int64_t>(value) : -1);
    }
  }
};

class scatter_job final : public random_job {
 public:
  explicit scatter_job(const job_recipe& recipe) : random_job(recipe), kind_(recipe.kind) {
    const bool is_line = kind_ == job_kind::scatter_line || kind_ == job_kind::bincount;
    const int rank = is_line ? 1 : roll.one_of({2, 2, 2, 3, 4});
    shape_ = random_shape(roll, rank, size);
    axis_ = roll.chance(0.5) ? 0 : static_cast<int>(roll.below(rank));
    if (roll.chance(0.7)) std::swap(shape_[axis_], *std::ranges::max_element(shape_));
    if (kind_ == job_kind::float_rows) {
      const int64_t width = 8 * roll.up_to(40);
      shape_ = {roll.one_of({1, 1, 1, 2}), (size + width - 1) / width, width};
      axis_ = 1;
    }
    given_axis_ = roll.chance(0.3) ? axis_ - static_cast<int>(shape_.size()) : axis_;
    drops_ = roll.chance(0.2);
    note("axis", std::to_string(given_axis_) + (drops_ ? ", dropping bad indices" : ""));

    dims out_shape = shape_;
    out_shape[axis_] = 1;
    const int64_t most_bins = std::max<int64_t>(size, 300'000) / std::max<int64_t>(product(out_shape), 1);
    out_shape[axis_] = roll.chance(0.01) ? 0 : 1 + (random_bin_count() - 1) % std::max<int64_t>(most_bins, 1);
    index_ = random_index("index", kind_ == job_kind::scatter_elements ? shape_ : dims{shape_[axis_]},
                          out_shape[axis_]);
    kind_ == job_kind::bincount ? choose_weights() : choose_values();
    out_ = random_output(values_.type, out_shape);
    is_grouped_ = kind_ != job_kind::scatter_elements && roll.chance(0.3) &&
                  checked_index("index", index_, out_shape[axis_]).first_error.empty();
    if (is_grouped_) note("index", "grouped beforehand");
  }

  outcome run(const context& where) const override {
    const placed_array values(where, values_);
    const placed_array index(where, index_);
    const placed_array gather(where, gather_.value_or(host_array::blank(dtype::int64, {0})));
    const placed_array out(where, out_);
    std::optional<placed_array> weights;
    if (weights_) weights.emplace(where, *weights_);
    const bad_index on_bad_index = drops_ ? bad_index::drop : bad_index::raise;
    const auto call_with = [&](const auto& keys) {
      if (kind_ == job_kind::bincount) {
        bincount_options options{.accumulate = rule.accumulate, .on_bad_index = on_bad_index};
        if (rule.reduce == reduction::sum) options.weights = values.view();
        return bincount(where, keys, out, options);
      }
      scatter_options options{rule.reduce, given_axis_, {}, rule.accumulate, {}, rule.skip_nan, on_bad_index};
      if (gather_) options.gather = gather.view();
      if (rule.fill) options.fill = *rule.fill;
      if (weights) options.weights = weights->view();
      options.ddof = rule.ddof;
      scatter(where, values, keys, out, options);
    };
    const auto call = [&] {
      is_grouped_ ? call_with(grouping(where, index, out_.shape[axis_])) : call_with(index.view());
    };
    return {error_of(where, call), {out.read()}};
  }

  outcome expected() const override {
    const checked_index keys("index", index_, out_.shape[axis_]);
    const checked_index slices("gather", gather_.value_or(host_array::blank(dtype::int64, {0})),
                               values_.shape[axis_]);
    const std::string& error = keys.first_error.empty() ? slices.first_error : keys.first_error;
    if (!drops_ && !error.empty()) return {error, {out_}};

    const std::vector<element_bits> values = values_.elements();
    const std::vector<element_bits> weights = weights_ ? weights_->elements() : std::vector<element_bits>{};
    const int64_t inner = row_major_steps(shape_)[axis_];
    std::vector<binned_element> elements;
    for (int64_t at = 0, count = product(shape_); at < count; ++at) {
      const int64_t along = at / inner % shape_[axis_];
      const int64_t outer = at / inner / shape_[axis_];
      const int64_t key = keys.numbers[kind_ == job_kind::scatter_elements ? at : along];
      const int64_t slice = gather_ ? slices.numbers[along] : along;
      if (key < 0 || slice < 0) continue;
      elements.push_back({(outer * out_.shape[axis_] + key) * inner + at % inner, along,
                          values[(outer * values_.shape[axis_] + slice) * inner + at % inner]});
      if (weights_) elements.back().weight = weights[weights_->shape == shape_ ? at : along];
    }
    return reduce_by_oracle(elements, values_.type, rule, out_);
  }

 private:
  host_array random_index(std::string_view name, const dims& shape, int64_t limit) {
    dtype type = random_integer_type(roll);
    if (highest_of(type) < limit - 1 && roll.chance(0.9)) type = roll.one_of({dtype::int32, dtype::int64});
    const auto reachable = static_cast<int64_t>(std::min<long double>(limit, highest_of(type) + 1));
    const sample<int64_t> keys = random_keys(roll, reachable, product(shape));
    sample<element_bits> index{keys.kind, {keys.items.begin(), keys.items.end()}};
    if (!index.items.empty() && roll.chance(drops_ ? 0.8 : 0.06)) {
      // 2^32 is bin 0 to anyone who keeps only 32 bits.
      for (int64_t left = roll.up_to(product(shape)); left > 0; --left) {
        const auto bad = roll.one_of<int64_t>({-1, limit, limit + 7, int64_t{1} << 32, INT64_MIN, INT64_MAX});
        index.items[roll.below(product(shape))] = bad;
      }
    }
    return input(name, type, shape, index);
  }

  void choose_values() {
    dims stored = shape_;
    if (roll.chance(0.2)) {
      stored[axis_] = roll.chance(0.03) ? 0 : roll.up_to(2 * shape_[axis_] + 1);
      gather_ = random_index("gather", {shape_[axis_]}, stored[axis_]);
    }
    const dtype type = kind_ == job_kind::float_rows ? random_float_type(roll) : random_type(roll);
    values_ = random_input("values", type, stored);
    choose_rule(values_.type, true, true);
    weights_ = random_weights(roll.chance(0.6) ? dims{shape_[axis_]} : shape_);
  }

  void choose_weights() {
    rule = {roll.one_of({reduction::sum, reduction::count}), roll.chance(0.15)};
    values_ = rule.reduce == reduction::sum ? random_input("weights", random_type(roll), shape_) : index_;
  }

  job_kind kind_;
  // Of the elements, once they are gathered.
  dims shape_;
  int axis_ = 0;
  int given_axis_ = 0;
  bool drops_ = false;
  bool is_grouped_ = false;
  host_array values_;
  host_array index_;
  std::optional<host_array> gather_;
  std::optional<host_array> weights_;
  host_array out_;
};

class group_by_job final : public random_job {
 public:
  explicit group_by_job(const job_recipe& recipe) : random_job(recipe), counts_only_(roll.chance(0.2)) {
    dims shape = random_shape(roll, counts_only_ ? 1 : roll.one_of({1, 1, 1, 2, 3}), size);
    std::swap(shape[0], *std::ranges::max_element(shape));
    const dtype key_type = random_integer_type(roll);
    const std::vector<element_bits> pool = random_values(roll, key_type, random_bin_count()).items;
    const sample<int64_t> picks = random_keys(roll, std::ssize(pool), shape[0]);
    sample<element_bits> keys{picks.kind, {}};
    for (const int64_t pick : picks.items)
      keys.items.push_back(key_type == dtype::boolean ? pool[pick] % 2 : pool[pick]);
    keys_ = input("keys", key_type, {shape[0]}, keys);

    values_ = counts_only_ ? keys_ : random_input("values", random_type(roll), shape);
    if (counts_only_) {
      rule.reduce = reduction::count;
    } else {
      choose_rule(values_.type, false, false);
      weights_ = random_weights({shape[0]});
      type_ = random_output(values_.type, {0}).type;
    }
  }

  outcome run(const context& where) const override {
    const placed_array keys(where, keys_);
    const placed_array values(where, values_);
    group_by_options options{
        .reduce = rule.reduce, .type = type_, .skip_nan = rule.skip_nan, .ddof = rule.ddof};
    std::optional<placed_array> weights;
    if (weights_) options.weights = weights.emplace(where, *weights_).view();
    outcome found;
    found.error = error_of(where, [&] {
      const groups made = counts_only_ ? group_by(where, keys) : group_by(where, keys, values, options);
      found.arrays = {read(made.results), read(made.keys)};
    });
    return found;
  }

  outcome expected() const override {
    std::vector<long double> keys;
    for (const element_bits bits : keys_.elements()) keys.push_back(value_of(bits, keys_.type));
    std::vector<long double> distinct = keys;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());

    const std::vector<element_bits> values = values_.elements();
    const std::vector<element_bits> weights =
        weights_ ? weights_->elements() : std::vector<element_bits>(keys.size());
    const int64_t inner = row_major_steps(values_.shape)[0];
    std::vector<binned_element> elements;
    for (int64_t row = 0; row < std::ssize(keys); ++row) {
      const int64_t group = std::ranges::lower_bound(distinct, keys[row]) - distinct.begin();
      for (int64_t at = 0; at < inner; ++at)
        elements.push_back({group * inner + at, row, values[row * inner + at], weights[row]});
    }
    dims shape = values_.shape;
    shape[0] = std::ssize(distinct);
    outcome wanted = reduce_by_oracle(elements, values_.type, rule, host_array::blank(type_, shape));
    wanted.arrays.push_back(array_of(keys_.type, distinct));
    if (!wanted.error.empty()) wanted.arrays.clear();
    return wanted;
  }

 private:
  bool counts_only_;
  dtype type_ = dtype::int64;
  host_array keys_;
  host_array values_;
  std::optional<host_array> weights_;
};

}  // namespace

std::unique_ptr<random_job> make_scatter_job(const job_recipe& recipe) {
  return std::make_unique<scatter_job>(recipe);
}

std::unique_ptr<random_job> make_group_by_job(const job_recipe& recipe) {
  return std::make_unique<group_by_job>(recipe);
}

}  // namespace samebits::test
