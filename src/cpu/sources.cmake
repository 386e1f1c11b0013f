target_sources(samebits PRIVATE
  cpu/simd/block_kernels.cpp
  cpu/simd/kernels.cpp
  cpu/backend.cpp
  cpu/simd/edge_kernels.cpp)
samebits_add_together(cpu.cpp
  cpu/finish/finish_group.cpp
  cpu/finish/group_results.cpp
  cpu/finish/product_group.cpp
  cpu/loaders/axis_reader.cpp
  cpu/loaders/batch_reader.cpp
  cpu/loaders/element_box.cpp
  cpu/loaders/value_reader.cpp
  cpu/one_bin.cpp
  cpu/panels/extreme_panel.cpp
  cpu/panels/panel_layout.cpp
  cpu/panels/panels.cpp
  cpu/panels/sum_panels.cpp
  cpu/partition.cpp
  cpu/private_bins.cpp
  cpu/ranking/hash_keys.cpp
  cpu/ranking/rank_keys.cpp
  cpu/ranking/sort_keys.cpp
  cpu/runtime/cpu_limit.cpp
  cpu/runtime/memory.cpp
  cpu/runtime/threads.cpp
  cpu/segments.cpp
  cpu/slice_groups.cpp
  cpu/sparse_bins.cpp
  cpu/tables/carry_save_table.cpp
  cpu/tables/digit_table.cpp
  cpu/tables/enclosed_tables.cpp
  cpu/tables/fill_ranges.cpp
  cpu/tables/fit_window.cpp
  cpu/tables/thread_table.cpp)

find_package(Threads REQUIRED)
find_package(hwy 1.0.3 CONFIG QUIET)
if(NOT hwy_FOUND)
  include(FetchContent)
  set(HWY_ENABLE_CONTRIB OFF CACHE BOOL "")
  set(HWY_ENABLE_EXAMPLES OFF CACHE BOOL "")
  set(HWY_ENABLE_TESTS OFF CACHE BOOL "")
  set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
  FetchContent_Declare(highway SYSTEM GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.0.7 GIT_SHALLOW ON)
  FetchContent_MakeAvailable(highway)
  add_library(hwy::hwy ALIAS hwy)
endif()
target_link_libraries(samebits PRIVATE hwy::hwy Threads::Threads)

# The kernels are written for vectors of a known size, and leave their simplest loops to the vectoriser.
set_source_files_properties(
  cpu/simd/block_kernels.cpp cpu/simd/edge_kernels.cpp cpu/simd/kernels.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-fno-math-errno;-falign-loops=64")
# 512-bit instructions lower some processors' clock, which only the kernels that spell them out can repay.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE cpu/simd/kernels.cpp APPEND PROPERTY COMPILE_OPTIONS -mprefer-vector-width=256)
endif()
