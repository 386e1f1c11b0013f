# The slowest files come first, so that the others are built beside them.
target_sources(samebits PRIVATE
  cuda/private_bins.cu
  cuda/one_bin.cu
  cuda/segments.cu
  cuda/partition_split.cu
  cuda/partition.cu
  cuda/sort.cu
  cuda/single_block.cu
  cuda/finish_table.cu
  cuda/tasks.cu
  cuda/rank_keys.cu
  cuda/sort_slices.cu
  cuda/kept_scratch.cu
  cuda/clear_scratch.cu
  cuda/backend.cpp
  cuda/runtime.cpp
  api/cuda_engine.cpp)

# The static runtime loads the driver only when it is first used, so the library also runs where there is none.
find_package(CUDAToolkit REQUIRED)
target_link_libraries(samebits PRIVATE CUDA::cudart_static)
set_target_properties(samebits PROPERTIES CUDA_RUNTIME_LIBRARY None)
target_compile_options(samebits PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:--ftz=false --prec-div=true -Xfatbin=-compress-all>)
