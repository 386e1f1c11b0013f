# Static, so that a test program also runs on a machine that has neither.
find_library(SAMEBITS_MPFR NAMES libmpfr.a mpfr REQUIRED)
find_library(SAMEBITS_GMP NAMES libgmp.a gmp REQUIRED)
find_path(SAMEBITS_MPFR_INCLUDE mpfr.h REQUIRED)
find_path(SAMEBITS_GMP_INCLUDE gmp.h REQUIRED)

add_library(samebits_test_oracle STATIC oracle.cpp)
target_include_directories(samebits_test_oracle PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(samebits_test_oracle SYSTEM PUBLIC ${SAMEBITS_MPFR_INCLUDE} ${SAMEBITS_GMP_INCLUDE})
target_link_libraries(samebits_test_oracle PUBLIC samebits::headers PRIVATE ${SAMEBITS_MPFR} ${SAMEBITS_GMP})
samebits_enable_warnings(samebits_test_oracle)

if(NOT SAMEBITS_LIBRARY)
  return()
endif()

add_library(samebits_test_support STATIC
  bin_oracle.cpp
  histogram_jobs.cpp
  host_array.cpp
  outcome.cpp
  product_oracle.cpp
  random_data.cpp
  random_job.cpp
  reduce_jobs.cpp
  scatter_jobs.cpp)
target_include_directories(samebits_test_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(samebits_test_support PUBLIC samebits::samebits samebits_test_oracle)
# NumPy's edges are computed without fused multiply-adds.
target_compile_options(samebits_test_support PRIVATE -O1 -ffp-contract=off)
samebits_enable_warnings(samebits_test_support)
