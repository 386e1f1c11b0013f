# GCC copies and clears views and jobs with x86's string instructions, which are slow to start.
function(samebits_speed_small_copies target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(strategy "vector_loop:512:noalign,libcall:-1:noalign")
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-mmemcpy-strategy=${strategy};-mmemset-strategy=${strategy}>")
  endif()
endfunction()

# Adds sources to a target as one translation unit. Most of a small file's time goes to its headers.
# Their own names, in anonymous namespaces, must differ.
function(samebits_add_unit target unit)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE lines)
  string(JOIN "" text ${lines})
  file(CONFIGURE OUTPUT units/${unit} CONTENT "${text}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/units/${unit})
endfunction()

function(samebits_add_together unit)
  samebits_add_unit(samebits ${unit} ${ARGN})
endfunction()
