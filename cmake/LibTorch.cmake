# The target pinscope_libtorch: the CPU part of the LibTorch in Python's torch package. LibTorch's own
# CMake files would insist on nvcc, which nothing here needs.

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(PINSCOPE_TORCH_DIR ${Python3_SITELIB}/torch CACHE PATH "A LibTorch, or Python's torch package")
if(NOT EXISTS ${PINSCOPE_TORCH_DIR}/lib/libtorch_cpu.so)
  message(FATAL_ERROR "There is no LibTorch in PINSCOPE_TORCH_DIR (${PINSCOPE_TORCH_DIR})")
endif()

add_library(pinscope_libtorch INTERFACE)
target_include_directories(pinscope_libtorch SYSTEM INTERFACE
  ${PINSCOPE_TORCH_DIR}/include ${PINSCOPE_TORCH_DIR}/include/torch/csrc/api/include)
# Without it, many headers bring in every operator.
target_compile_definitions(pinscope_libtorch INTERFACE AT_PER_OPERATOR_HEADERS)
target_link_libraries(pinscope_libtorch INTERFACE
  ${PINSCOPE_TORCH_DIR}/lib/libtorch_cpu.so ${PINSCOPE_TORCH_DIR}/lib/libc10.so)
target_link_options(pinscope_libtorch INTERFACE LINKER:--allow-shlib-undefined)
