add_library(samebits STATIC
  api/axis_keys.cpp
  api/bincount.cpp
  api/buffer.cpp
  api/call.cpp
  api/checks.cpp
  api/columns.cpp
  api/complex.cpp
  api/context.cpp
  api/cpu_engine.cpp
  api/describe.cpp
  api/edges.cpp
  api/faults.cpp
  api/files.cpp
  api/front_end.cpp
  api/group_by.cpp
  api/grouping.cpp
  api/histogram.cpp
  api/index_keys.cpp
  api/products.cpp
  api/reduce.cpp
  api/resampling.cpp
  api/round.cpp
  api/run_job.cpp
  api/scatter.cpp)
add_library(samebits::samebits ALIAS samebits)
set_target_properties(samebits PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(samebits PUBLIC samebits_headers)
target_include_directories(samebits PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
samebits_enable_warnings(samebits)

# These come after a parent project's flags, which must not reorder or fuse the arithmetic that is proven exact.
target_compile_options(samebits PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math -ffp-contract=off>)

include(accumulator/sources.cmake)
include(cpu/sources.cmake)
include(cpu/products/sources.cmake)
include(plan/sources.cmake)
if(SAMEBITS_WITH_CUDA)
  include(cuda/sources.cmake)
else()
  target_sources(samebits PRIVATE api/without_cuda.cpp)
endif()
