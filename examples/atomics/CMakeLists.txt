# Without CUDA the same files are plain C++, and run on host threads.
foreach(name lost_update vector_sum histogram tour charge_deposit)
  if(NOT SAMEBITS_WITH_CUDA)
    set_source_files_properties(${name}.cu PROPERTIES LANGUAGE CXX)
  endif()
  add_executable(samebits_example_${name} ${name}.cu)
  set_target_properties(samebits_example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(samebits_example_${name} PRIVATE samebits::headers Threads::Threads)
  samebits_enable_warnings(samebits_example_${name})
endforeach()

# Checks the host's part of a program's output and, in a test that skips without a GPU, the GPU's part.
function(samebits_check_example test name on_host on_gpu)
  if(on_host)
    add_test(NAME example.${test}/Host COMMAND samebits_example_${name} ${ARGN})
    set_tests_properties(example.${test}/Host PROPERTIES PASS_REGULAR_EXPRESSION "Host threads\n${on_host}")
  endif()
  add_test(NAME example.${test}/Gpu COMMAND samebits_example_${name} ${ARGN})
  set_tests_properties(example.${test}/Gpu PROPERTIES
                       PASS_REGULAR_EXPRESSION "${on_gpu}" SKIP_REGULAR_EXPRESSION "No GPU")
endfunction()

set(counted "  plain[^\n]*\n  atomic_add counted 1000000 of 1000000\n")
samebits_check_example(LostUpdate lost_update "${counted}" "GPU\n${counted}")

set(small "  [a-zA-Z]+ +total 1488 [^\n]*\n  exact<float> +total 1488 ")
samebits_check_example(VectorSum vector_sum "${small}" "GPU\n${small}")

# 3 * 2^21 * (2^22 - 1), rounded to float. Every term is exact.
set(large "[^\n]*\n  exact<float> +total 26388272775168 ")
samebits_check_example(LongVectorSum vector_sum "${large}" "GPU\n${large}" 4194304)

add_test(NAME example.VectorSumRefusesText COMMAND samebits_example_vector_sum 12x)
set_tests_properties(example.VectorSumRefusesText PROPERTIES PASS_REGULAR_EXPRESSION "usage: vector_sum")

# The bins of glibc's rand().
set(counts "  plain[^\n]*\n  atomic_add 3 2 6 4 0 3 5 4 1 4   counted 32 of 32\n")
samebits_check_example(Histogram histogram "${counts}" "GPU\n${counts}")

set(left "")
foreach(value 650 -630 [0-9]+ 0 63 6 83 1[0-6][0-9] 2 255 74)
  string(APPEND left "[^\n]* leaves ${value}\n")
endforeach()
samebits_check_example(Tour tour "${left}" "GPU, global memory\n${left}GPU, shared memory\n${left}")

samebits_check_example(ChargeDeposit charge_deposit "" "same bits for every launch shape")

# The manual's recipe is for CUDA alone, and asks for no more than C++17.
if(SAMEBITS_WITH_CUDA)
  add_executable(samebits_example_scatter_add scatter_add.cu)
  set_target_properties(samebits_example_scatter_add PROPERTIES OUTPUT_NAME scatter_add CUDA_STANDARD 17)
  target_link_libraries(samebits_example_scatter_add PRIVATE samebits::headers)
  samebits_enable_warnings(samebits_example_scatter_add)
  add_test(NAME example.ScatterAdd/Gpu COMMAND samebits_example_scatter_add)
  set_tests_properties(example.ScatterAdd/Gpu PROPERTIES PASS_REGULAR_EXPRESSION "^7 1\n$"
                       SKIP_REGULAR_EXPRESSION "no CUDA-capable device|driver version is insufficient")
endif()
