add_library(samebits STATIC)
add_library(samebits::samebits ALIAS samebits)
set_target_properties(samebits PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(samebits PUBLIC samebits_headers)
target_compile_features(samebits PUBLIC cxx_std_20)
target_include_directories(samebits PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
samebits_enable_warnings(samebits)
samebits_speed_small_copies(samebits)

# These come after a parent project's flags, which must not reorder or fuse the arithmetic that is proven exact.
target_compile_options(samebits PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math -ffp-contract=off>)

# The slowest files come first, so that the others are built beside them.
if(SAMEBITS_WITH_CUDA)
  include(cuda/sources.cmake)
else()
  target_sources(samebits PRIVATE api/without_cuda.cpp)
endif()
include(cpu/sources.cmake)
include(api/sources.cmake)
include(accumulator/sources.cmake)
include(images/sources.cmake)
include(plan/sources.cmake)
