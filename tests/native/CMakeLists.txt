# Programs that the tests run under the tracer.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

find_library(PINSCOPE_CUDART cudart REQUIRED PATH_SUFFIXES targets/x86_64-linux/lib)
add_executable(cuda_calls cuda_calls.c)
target_compile_options(cuda_calls PRIVATE -g -Wall -Wextra -pedantic)
target_link_libraries(cuda_calls PRIVATE pinscope_header pinscope_cuda_headers ${PINSCOPE_CUDART})

add_executable(libtorch_training libtorch_training.cpp)
target_compile_options(libtorch_training PRIVATE -Og -g1)
target_link_libraries(libtorch_training PRIVATE pinscope_libtorch)

add_library(skewed_clock MODULE skewed_clock.c)
set_target_properties(skewed_clock PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_subdirectory(mock_gpu)
