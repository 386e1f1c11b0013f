target_sources(samebits PRIVATE cpu/backend.cpp)
