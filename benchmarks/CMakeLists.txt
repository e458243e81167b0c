# The tests use it too.
add_executable(synthetic_trace synthetic_trace.cpp)
target_link_libraries(synthetic_trace PRIVATE pinscope_format)
set_target_properties(synthetic_trace PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)

if(PINSCOPE_VIEWER)
  add_executable(viewer_speed EXCLUDE_FROM_ALL viewer_speed.cpp)
  target_link_libraries(viewer_speed PRIVATE pinscope_viewer)
  set_target_properties(viewer_speed PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/benchmarks)
endif()
