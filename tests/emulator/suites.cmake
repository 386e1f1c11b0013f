# Which C++ tests run on which emulated card. Each program takes the object files of the one for real GPUs.

foreach(suite bulk accumulator)
  add_executable(samebits_emulated_${suite}_tests $<TARGET_OBJECTS:samebits_${suite}_tests>)
  target_link_libraries(samebits_emulated_${suite}_tests PRIVATE ${backend} samebits_test_support GTest::gtest_main)
endforeach()
target_link_libraries(samebits_emulated_bulk_tests PRIVATE samebits_bulk_cuda_checks)

# A batch of the tests whose names match a pattern of RUN and none of EXCEPT. The card has 3 multiprocessors, unless
# it is WHOLE: each block then loops more often, and far fewer threads start.
function(samebits_emulate card name suite)
  cmake_parse_arguments(PARSE_ARGV 3 arg WHOLE "" "RUN;EXCEPT;WITH")
  list(JOIN arg_RUN : run)
  list(JOIN arg_EXCEPT : except)
  if(NOT arg_WHOLE)
    list(APPEND arg_WITH SAMEBITS_EMULATED_MULTIPROCESSORS=3)
  endif()
  samebits_add_batch(emulated.${card}.${name} samebits_emulated_${suite}_tests ${run}-${except}
                     SAMEBITS_EMULATED_GPU=${card} SAMEBITS_NUM_THREADS=1 SAMEBITS_TEST_TURNS=1 ${arg_WITH})
endfunction()

# These need billions of elements, or a kernel that runs while the host writes.
set(only_on_a_gpu LongInput.* LongScatters.* InputsChange.* *WhenLarge*)
# These have batches of their own.
set(long_products Products.*AgreeWithLimbs)
set(slow HardScatters.* ${long_products}/* RandomJobs.* Soak.* GreenContext.* EveryCall.*)

# A back end's name ends in the shared memory that its planner is told of, if that is less than an H100's.
set(t4_ending _64KiB)
set(rtx4090_ending _99KiB)
set(h100_others *KiB)
# Its back ends cut a job into tiny tiles, which these have too many of.
set(rtx4090_others Stream.GraphOfLargeJobs* BadData.FirstOfMany* HardScatters.IndicesThatOneCluster*
                   ShortSegments.GiveTheCpusBits*)
set(seed_offset 0)
foreach(card t4 rtx4090 h100)
  set(own *cuda*${${card}_ending})
  samebits_emulate(${card} bulk bulk RUN ${own} EXCEPT ${${card}_others} ${slow} ${only_on_a_gpu})
  samebits_emulate(${card} accumulator accumulator RUN ${own} EXCEPT ${${card}_others}
                   WITH SAMEBITS_ACCUMULATOR_ROUNDS=4)

  # Forcing any other strategy leaves these jobs to the planner's choice.
  set(strategies automatic private_bins partition segments direct)
  list(TRANSFORM strategies REPLACE ".+" "HardScatters.*/cuda_\\0${${card}_ending}" OUTPUT_VARIABLE scatters)
  samebits_emulate(${card} scatters bulk RUN ${scatters} HardScatters.Lines*/cuda_chains${${card}_ending}
                   EXCEPT *SparseKeys* ${${card}_others})

  samebits_emulate(${card} random bulk RUN RandomJobs.*EveryStrategy/cuda*
                   WITH SAMEBITS_TEST_MOST_SEEDS=4 SAMEBITS_TEST_SEED_OFFSET=${seed_offset})
  math(EXPR seed_offset "${seed_offset} + 4")

  # The card's own plans for every strategy, with all its multiprocessors.
  samebits_emulate(${card} whole bulk WHOLE RUN HardScatters.OutliersThatCancel*/cuda* HardCase.TermsInDifferentTiles*/cuda*
                   EXCEPT *KiB)
endforeach()

samebits_emulate(t4 streams bulk RUN BesideACapture.* CudaRuntime.* Stream.*/cuda_automatic)
samebits_emulate(t4 products bulk RUN ${long_products}/cuda_partition_64KiB)
samebits_emulate(h100 products bulk RUN ${long_products}/cuda_private_bins ${long_products}/cuda_segments)
samebits_emulate(h100 others bulk RUN *SparseKeys*/cuda_automatic Soak.* RandomJobs.*ScratchLimit/cuda* RandomJobs.*FloatMode/cuda*
                 WITH SAMEBITS_TEST_MOST_SEEDS=1 SAMEBITS_SOAK_JOBS=80)
samebits_emulate(h100 green bulk WHOLE RUN GreenContext.* WITH SAMEBITS_EMULATED_MULTIPROCESSORS=16)

samebits_emulate_kernels(samebits_emulated_self ${CMAKE_CURRENT_SOURCE_DIR} emulator_test.cu)
add_executable(samebits_emulated_self_tests ${joined})
target_link_libraries(samebits_emulated_self_tests PRIVATE samebits_emulator GTest::gtest_main)
samebits_emulate(t4 self self WHOLE RUN *)

# The atomics' checks ask for a GPU only in a build with nvcc. g++ cannot compile libcu++'s device code.
if(SAMEBITS_WITH_CUDA)
  samebits_emulate_kernels(samebits_emulated_atomics ${PROJECT_SOURCE_DIR}/tests/atomics
                           block_bins_gpu.cu cells_gpu.cu operations_gpu.cu wide_gpu.cu fill_bins.cuh)
  add_executable(samebits_emulated_atomics_tests ${joined}
    "$<FILTER:$<TARGET_OBJECTS:samebits_atomics_tests>,INCLUDE,(_host|block_bins_test|wide_test)[.]cpp>")
  target_link_libraries(samebits_emulated_atomics_tests PRIVATE samebits_emulator samebits_cells_checks samebits_operations_checks)
  # One test takes 2^32 steps, and another polls with a plain load while a lock's holder waits.
  samebits_emulate(h100 atomics atomics RUN * EXCEPT */Host *CountPastTheRange* *MakeALock/Shared)
endif()
