target_sources(samebits PRIVATE
  cuda/private_bins/private_bins.cu
  cuda/one_bin.cu
  cuda/partition/split.cu
  cuda/direct/direct.cu
  cuda/runtime/stream_scratch.cu
  cuda/runtime/tasks.cu
  cuda/partition/fill.cu
  cuda/ranking/sort.cu)
samebits_add_together(cuda_segments.cu
  cuda/segments/float32_rows.cu
  cuda/segments/totals.cu)
samebits_add_together(cuda_products.cu
  cuda/one_bin_products.cu
  cuda/partition/fill_squares.cu
  cuda/private_bins/products.cu
  cuda/segments/products.cu
  cuda/totals/finish_table.cu)
samebits_add_together(cuda_steps.cu
  cuda/chains.cu
  cuda/direct/add_products.cu
  cuda/grouping/grouping.cu
  cuda/private_bins/kept_scratch.cu
  cuda/ranking/hash_keys.cu
  cuda/ranking/rank_keys.cu
  cuda/runtime/clear_scratch.cu
  cuda/segments/listing.cu
  cuda/single_block.cu)
samebits_add_together(cuda_host.cpp
  cuda/backend.cpp
  cuda/runtime/block_cache.cpp
  cuda/runtime/driver.cpp
  cuda/runtime/launch_config.cpp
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
