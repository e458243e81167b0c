find_package(cereal REQUIRED)

add_library(pinscope_timeline STATIC
  blobs.cpp
  clock.cpp
  conclusions.cpp
  holders.cpp
  icicle.cpp
  lane_recorder.cpp
  lives.cpp
  names.cpp
  opening.cpp
  recorder.cpp
  saving.cpp
  segment_map.cpp
  spans.cpp
  sweep.cpp
  tiles.cpp
  timeline.cpp
  tracks.cpp)
target_link_libraries(pinscope_timeline
  PUBLIC pinscope_analyzer
  PRIVATE cereal::cereal ${PINSCOPE_ZSTD_LIBRARY})
pinscope_compile_by_folder(pinscope_timeline)
