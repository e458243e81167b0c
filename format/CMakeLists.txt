# The writer stands alone because the tracer has no C++ runtime.
add_library(pinscope_format_writer STATIC stream_writer.cpp)
target_link_libraries(pinscope_format_writer PUBLIC pinscope_options)
target_compile_options(pinscope_format_writer PRIVATE -fno-exceptions -fno-rtti)
set_target_properties(pinscope_format_writer PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

find_library(PINSCOPE_ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)

add_library(pinscope_format STATIC
  chunk_reader.cpp compacted_writer.cpp compaction.cpp file.cpp liveness.cpp stream_index.cpp
  stream_reader.cpp trace_folder.cpp trace_merge.cpp)
target_link_libraries(pinscope_format
  PUBLIC pinscope_format_writer pinscope_fmt
  PRIVATE ${PINSCOPE_ZSTD_LIBRARY} Threads::Threads)
pinscope_compile_by_folder(pinscope_format)
