target_sources(samebits PRIVATE
  accumulator/accumulator.cpp
  accumulator/basic_accumulator.cpp
  accumulator/checksum.cpp
  accumulator/description.cpp
  accumulator/file_format.cpp
  accumulator/files.cpp
  accumulator/histogram_accumulator.cpp
  accumulator/state.cpp
  accumulator/tally.cpp
  accumulator/totals.cpp
  accumulator/upload.cpp)
