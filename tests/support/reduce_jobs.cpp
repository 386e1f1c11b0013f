// Random calls of reduce, dot and add_sum.
#include <numeric>

#include "samebits/reduce.hpp"
#include "support/random_job.hpp"

namespace samebits::test {
namespace {

class reduce_job final : public random_job {
 public:
  explicit reduce_job(const job_recipe& recipe) : random_job(recipe) {
    const bool whole = recipe.kind == job_kind::whole_array;
    const int rank = whole ? roll.one_of({1, 1, 1, 1, 2, 3}) : roll.one_of({2, 2, 2, 3, 3, 4});
    const bool in_vectors = recipe.kind == job_kind::float_axes;
    const dtype type = in_vectors ? random_float_type(roll) : random_type(roll);
    dims extents = random_shape(roll, rank, size);
    if (in_vectors) extents.back() = (extents.back() + 7) / 8 * 8;
    x_ = random_input("x", type, extents);
    reduced_.assign(rank, whole);
    if (!whole) choose_axes(rank);

    const bool keeps_axes = roll.chance(0.3);
    dims shape;
    for (int axis = 0; axis < rank; ++axis) {
      if (!reduced_[axis] || keeps_axes) shape.push_back(reduced_[axis] ? 1 : x_.shape[axis]);
    }
    choose_rule(type, true, false);
    weights_ = random_weights(x_.shape);
    out_ = random_output(type, shape);
    is_dot_ = weights_ && rule.reduce == reduction::sum && !rule.skip_nan && (axes_ || rank == 1) &&
              roll.chance(0.5);
    if (is_dot_) note("call", "dot");
  }

  outcome run(const context& where) const override {
    const placed_array x(where, x_);
    const placed_array out(where, out_);
    reduce_options options{
        .axes = axes_, .skip_nan = rule.skip_nan, .accumulate = rule.accumulate, .ddof = rule.ddof};
    std::optional<placed_array> weights;
    if (weights_) options.weights = weights.emplace(where, *weights_).view();
    const auto call = [&] {
      is_dot_ ? dot(where, x, *weights, out, {axes_, rule.accumulate})
              : reduce(where, rule.reduce, x, out, options);
    };
    return {error_of(where, call), {out.read()}};
  }

  outcome expected() const override {
    const std::vector<int64_t> bins = numbers_among(false);
    const std::vector<int64_t> positions = numbers_among(true);
    std::vector<binned_element> elements;
    for (const element_bits bits : x_.elements())
      elements.push_back({bins[elements.size()], positions[elements.size()], bits});
    if (weights_) {
      for (auto element = elements.begin(); const element_bits weight : weights_->elements())
        element++->weight = weight;
    }
    return reduce_by_oracle(elements, x_.type, rule, out_);
  }

 private:
  void choose_axes(int rank) {
    dims axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    roll.shuffle(axes);
    axes.resize(roll.chance(0.6) ? 1 : roll.between(0, rank));
    for (int64_t& axis : axes) {
      reduced_[axis] = true;
      if (roll.chance(0.3)) axis -= rank;
      note("axis", std::to_string(axis));
    }
    axes_ = extents(axes);
  }

  // Each element's row-major number among the axes that are reduced, or among those that are not.
  std::vector<int64_t> numbers_among(bool reduced) const {
    dims steps(x_.shape.size());
    int64_t step = 1;
    for (auto axis = steps.size(); axis-- > 0;) {
      if (reduced_[axis] == reduced) steps[axis] = std::exchange(step, step * x_.shape[axis]);
    }
    return weighted_coordinates(x_.shape, steps);
  }

  host_array x_;
  std::optional<host_array> weights_;
  bool is_dot_ = false;
  host_array out_;
  std::vector<bool> reduced_;
  std::optional<extents> axes_;
};

class add_sum_job final : public random_job {
 public:
  explicit add_sum_job(const job_recipe& recipe) : random_job(recipe) {
    dtype type = roll.chance(0.5) ? random_float_type(roll) : random_type(roll);
    if (type == dtype::boolean) type = dtype::float32;
    const dims shape = random_shape(roll, roll.one_of({1, 1, 1, 2, 3}), size);
    target_ = static_cast<int>(roll.between(no_target, 2));
    for (const char* name : {"a", "b", "sums"})
      arrays_.push_back(random_input(name, type, shape, std::ssize(arrays_) != target_));
    note("a + b goes to", std::array{"nowhere", "a", "b", "sums"}[target_ + 1]);
    total_ = random_output(type, {});
  }

  outcome run(const context& where) const override {
    const std::array<placed_array, 3> placed{{{where, arrays_[0]}, {where, arrays_[1]}, {where, arrays_[2]}}};
    const placed_array total(where, total_);
    add_sum_options options;
    if (target_ != no_target) options.out = placed[target_].view();
    outcome found{error_of(where, [&] { add_sum(where, placed[0], placed[1], total, options); }),
                  {total.read()}};
    if (target_ != no_target) found.arrays.push_back(placed[target_].read());
    return found;
  }

  outcome expected() const override {
    const dtype type = target_ == no_target ? result_type(reduction::sum, arrays_[0].type) : arrays_[0].type;
    const std::vector<element_bits> sums = pair_sums(type);
    std::vector<binned_element> elements;
    elements.reserve(sums.size());
    for (const element_bits bits : sums) elements.push_back({0, 0, bits});
    outcome wanted = std::ssize(sums) == arrays_[0].size()
                         ? reduce_by_oracle(elements, type, rule, total_)
                         : outcome{"overflow_error: a[" + std::to_string(sums.size()) + "] + b[", {total_}};
    if (target_ == no_target) return wanted;
    wanted.arrays.push_back(arrays_[target_]);
    if (wanted.error.empty()) wanted.arrays.back().assign(sums);
    return wanted;
  }

 private:
  static constexpr int no_target = -1;

  // Up to the first that does not fit.
  std::vector<element_bits> pair_sums(dtype type) const {
    const std::vector<element_bits> a = arrays_[0].elements();
    const std::vector<element_bits> b = arrays_[1].elements();
    const element_bits minus_zero = facts_of(type).is_float() ? facts_of(type).top_bit() : 0;
    std::vector<element_bits> sums;
    exact_total pair;
    for (std::size_t at = 0; at < a.size(); ++at) {
      pair.clear();
      pair.add(a[at], arrays_[0].type);
      pair.add(b[at], arrays_[0].type);
      const std::optional<element_bits> bits = pair.rounded(type);
      if (!bits) break;
      sums.push_back(a[at] == minus_zero && b[at] == minus_zero ? minus_zero : *bits);
    }
    return sums;
  }

  std::vector<host_array> arrays_;
  // Which of the arrays receives a + b.
  int target_ = no_target;
  host_array total_;
};

}  // namespace

std::unique_ptr<random_job> make_reduce_job(const job_recipe& recipe) {
  return std::make_unique<reduce_job>(recipe);
}

std::unique_ptr<random_job> make_add_sum_job(const job_recipe& recipe) {
  return std::make_unique<add_sum_job>(recipe);
}

}  // namespace samebits::test
