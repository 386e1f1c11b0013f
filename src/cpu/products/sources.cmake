target_sources(samebits PRIVATE cpu/products/kernels.cpp)
samebits_add_together(cpu_products.cpp
  cpu/products/enclosed_bins.cpp
  cpu/products/exact_bins.cpp
  cpu/products/kept_bins.cpp
  cpu/products/products.cpp
  cpu/products/segments.cpp)

# The kernels leave their loops to the vectoriser.
set_source_files_properties(cpu/products/kernels.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-fno-math-errno")
