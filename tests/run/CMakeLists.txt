# The other tests here are in Python, and build what they need.
foreach(kind ptx cubin fatbin)
  add_custom_command(OUTPUT ${kind}
    COMMAND ${CMAKE_CUDA_COMPILER} -${kind} -arch=sm_90 -lineinfo ${CMAKE_CURRENT_SOURCE_DIR}/programs/tiny.cu -o ${kind}
    DEPENDS programs/tiny.cu)
endforeach()

add_executable(samebits_fuzz_tests fuzz_test.cpp ptx cubin fatbin)
target_compile_definitions(samebits_fuzz_tests PRIVATE SAMEBITS_SAMPLES="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(samebits_fuzz_tests PRIVATE samebits_images GTest::gtest_main)
samebits_enable_warnings(samebits_fuzz_tests)
gtest_discover_tests(samebits_fuzz_tests)
