// Calls whose totals are exact products: those with weights, and the reductions that square their values.
#pragma once

#include "api/checks.hpp"
#include "api/columns.hpp"
#include "api/run_job.hpp"
#include "samebits/reduce.hpp"
#include "samebits/scatter.hpp"

namespace samebits::detail {

// Throws value_error for a reduction that takes no weights, and for a ddof that it cannot have.
const reduction_row& row_for(reduction reduce, bool has_weights, int64_t ddof = 0);

// The weights with `shape`. They have that shape already, but for a 1 along any axes that are not reduced, or
// else just the reduced axes. `reduced` numbers those from 0, in the order that the weights have them.
array_view spread_weights(const array_view& weights, std::string_view name, const extents& shape,
                          const extents& reduced);

// Throws value_error where the caller may have meant a matrix product.
extents dot_axes(const array_view& a, const array_view& b, const dot_options& options);

// The totals and the rest of a job whose shape, keys and values are set.
product_job product_job_for(const job& work, const reduction_row& row, bool skip_nan, int64_t ddof = 0);

// The weights have the job's shape, and `groups` made its values.
void set_weights(product_job& given, const array_view& weights, const axis_groups& groups);

void multiply_into_output(call& running, product_job& given, const reduction_row& row,
                          const result_options& options);

// For a job of scatter_job, and the options that made it.
void scatter_into_output(call& running, job& work, const array_view& values, const scatter_options& options);

// Adds the products and the factors to tables whose windows hold them, unless the job has a bad index.
void multiply_into_tables(call& running, product_job& given, const product_tables& tables);

// Rounds such tables, of values and factors of these types, into the finish's result.
void round_tables(call& running, const product_tables& tables, dtype values, dtype factors,
                  const job_finish& finish, int64_t ddof);

}  // namespace samebits::detail
