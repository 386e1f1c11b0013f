target_sources(samebits PRIVATE
  accumulator/accumulator.cpp
  accumulator/basic_accumulator.cpp
  accumulator/checksum.cpp
  accumulator/description.cpp
  accumulator/file_format.cpp
  accumulator/files.cpp
  accumulator/histogram_accumulator.cpp
  accumulator/state.cpp
  accumulator/contents.cpp
  accumulator/growing_table.cpp
  accumulator/upload.cpp)
