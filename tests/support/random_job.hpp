// One bulk call with its arguments, all chosen by a seed.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "support/bin_oracle.hpp"
#include "support/random_data.hpp"

namespace samebits::test {

enum class job_kind : std::uint8_t {
  whole_array,
  along_axes,
  add_sum,
  scatter_line,
  scatter_rows,
  scatter_elements,
  bincount,
  histogram,
  histogram_nd,
  group_by,
  // These two keep to the types and layouts that a GPU loads in vectors.
  float_rows,
  float_axes,
};

inline constexpr std::array<std::string_view, 12> job_kind_names{
    "whole_array", "along_axes", "add_sum",      "scatter_line", "scatter_rows", "scatter_elements",
    "bincount",    "histogram",  "histogram_nd", "group_by",     "float_rows",   "float_axes"};

struct job_recipe {
  job_kind kind;
  std::uint64_t seed;
  // Millions of elements, where a job otherwise has from none to 400,000.
  bool large = false;
};

class random_job {
 public:
  static std::unique_ptr<random_job> make(const job_recipe& recipe);
  virtual ~random_job() = default;

  virtual outcome run(const context& where) const = 0;
  // By the oracle.
  virtual outcome expected() const = 0;
  // The recipe and every argument.
  const std::string& description() const { return description_; }

 protected:
  explicit random_job(const job_recipe& recipe);

  void note(std::string_view name, const std::string& text);
  int64_t random_bin_count();

  // Lays the elements out, and notes the array.
  host_array input(std::string_view name, dtype type, const dims& shape, const sample<element_bits>& elements,
                   bool may_broadcast = true);
  host_array random_input(std::string_view name, dtype type, const dims& shape, bool may_broadcast = true);
  // Sets `rule` to an operation and options that suit the type.
  void choose_rule(dtype values, bool may_accumulate, bool may_fill);
  // Nothing unless the rule has weights.
  std::optional<host_array> random_weights(const dims& shape);
  dtype random_result_type(dtype values);
  // Of a type that suits `rule`, with old contents if it accumulates.
  host_array random_output(dtype values, const dims& shape);

  dice roll;
  // About how many elements the job is to have.
  int64_t size;
  bin_rule rule;

 private:
  void choose_product(dtype values);

  bool large_;
  // Every array is dense and aligned, as the tuned paths need.
  bool plain_;
  std::string description_;
};

std::unique_ptr<random_job> make_reduce_job(const job_recipe& recipe);
std::unique_ptr<random_job> make_add_sum_job(const job_recipe& recipe);
std::unique_ptr<random_job> make_scatter_job(const job_recipe& recipe);
std::unique_ptr<random_job> make_group_by_job(const job_recipe& recipe);
std::unique_ptr<random_job> make_histogram_job(const job_recipe& recipe);

}  // namespace samebits::test
