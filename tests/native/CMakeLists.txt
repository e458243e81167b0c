# Programs that the tests run under the tracer.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

find_library(PINSCOPE_CUDART cudart REQUIRED PATH_SUFFIXES targets/x86_64-linux/lib)
add_executable(cuda_calls cuda_calls.c)
target_compile_options(cuda_calls PRIVATE -g -Wall -Wextra -pedantic)
target_link_libraries(cuda_calls PRIVATE pinscope_header pinscope_cuda_headers ${PINSCOPE_CUDART})

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(torch ${Python3_SITELIB}/torch)
add_executable(libtorch_training libtorch_training.cpp)
target_include_directories(libtorch_training SYSTEM PRIVATE
  ${torch}/include ${torch}/include/torch/csrc/api/include)
target_compile_options(libtorch_training PRIVATE -O1 -g1)
target_link_libraries(libtorch_training PRIVATE ${torch}/lib/libtorch_cpu.so ${torch}/lib/libc10.so)
target_link_options(libtorch_training PRIVATE LINKER:--allow-shlib-undefined)
