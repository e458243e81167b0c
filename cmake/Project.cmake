# Settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree has the layout of an installation, so bin/ and lib/ can be copied anywhere.
set(PINSCOPE_BIN_DIR ${PROJECT_BINARY_DIR}/bin)
set(PINSCOPE_LIB_DIR ${PROJECT_BINARY_DIR}/lib/pinscope)

find_program(PINSCOPE_CCACHE ccache)
if(PINSCOPE_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PINSCOPE_CCACHE})
endif()

add_library(pinscope_options INTERFACE)
target_include_directories(pinscope_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(pinscope_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)

# Declarations only: no part of pinscope links to CUDA.
find_path(PINSCOPE_CUDA_INCLUDE_DIR cuda_runtime_api.h REQUIRED
  PATH_SUFFIXES targets/x86_64-linux/include include)
add_library(pinscope_cuda_headers INTERFACE)
target_include_directories(pinscope_cuda_headers SYSTEM INTERFACE ${PINSCOPE_CUDA_INCLUDE_DIR})

# What a user runs, without the tests. Each folder adds its targets to it.
add_custom_target(pinscope-product)
