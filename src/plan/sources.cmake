target_sources(samebits PRIVATE
  plan/cpu/panels.cpp
  plan/cpu/partition.cpp
  plan/cpu/planner.cpp
  plan/cpu/private_bins.cpp
  plan/cpu/segments.cpp
  plan/cpu/sparse_bins.cpp)
samebits_add_together(gpu_plans.cpp
  plan/gpu/chains.cpp
  plan/gpu/direct.cpp
  plan/gpu/grouping.cpp
  plan/gpu/one_bin.cpp
  plan/gpu/partition.cpp
  plan/gpu/planner.cpp
  plan/gpu/private_bins.cpp
  plan/gpu/segments.cpp
  plan/gpu/short_segments.cpp
  plan/gpu/single_block.cpp)
