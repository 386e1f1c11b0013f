# The slowest files come first, so that the others are built beside them.
target_sources(samebits PRIVATE
  cuda/partition/split.cu
  cuda/private_bins/private_bins.cu
  cuda/one_bin.cu
  cuda/segments/along.cu
  cuda/segments/across.cu
  cuda/direct/direct.cu
  cuda/segments/single.cu
  cuda/products/segments.cu
  cuda/partition/fill.cu
  cuda/products/exact_bins.cu
  cuda/products/line.cu
  cuda/ranking/sort.cu
  cuda/runtime/tasks.cu
  cuda/single_block.cu
  cuda/totals/finish_table.cu
  cuda/grouping/grouping.cu
  cuda/ranking/hash_keys.cu
  cuda/ranking/rank_keys.cu
  cuda/private_bins/kept_scratch.cu
  cuda/runtime/clear_scratch.cu
  cuda/backend.cpp
  cuda/products/products.cpp
  cuda/runtime/driver.cpp
  cuda/runtime/memory.cpp
  cuda/runtime/runtime.cpp
  cuda/segments/segments.cpp
  api/cuda_engine.cpp)

# The static runtime loads the driver only when it is first used, so the library also runs where there is none.
find_package(CUDAToolkit REQUIRED)
target_link_libraries(samebits PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
set_target_properties(samebits PROPERTIES CUDA_RUNTIME_LIBRARY None)
target_compile_options(samebits PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:--ftz=false --prec-div=true -Xfatbin=-compress-all>)
