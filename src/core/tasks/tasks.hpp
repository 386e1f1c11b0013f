// Small element-by-element steps around a job. A back end calls task(i) for each i, in any order and in
// parallel, so a new step needs only a struct and a place in the variant.
#pragma once

#include <variant>

#include "core/tasks/array_tasks.hpp"
#include "core/tasks/cell_tasks.hpp"
#include "core/tasks/empty_job_tasks.hpp"
#include "core/tasks/histogram_tasks.hpp"
#include "core/tasks/indexing_tasks.hpp"
#include "core/tasks/key_tasks.hpp"
#include "core/tasks/product_tasks.hpp"
#include "core/tasks/table_tasks.hpp"

namespace samebits::detail {

using task =
    std::variant<copy_task, add_task, keys_of_offsets_task, edge_keys_task, edge_tree_task, even_edges_task,
                 empty_bins_task, check_indices_task, publish_fault_task, density_task, merge_tables_task,
                 survey_table_task, finish_table_task, table_state_task, round_cells_task,
                 finish_products_task, list_bins_task, float_keys_task, join_ranks_task, last_writers,
                 update_task, join_index_task, scaled_keys_task<float>, scaled_keys_task<double>>;

}  // namespace samebits::detail
