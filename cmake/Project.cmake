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

set(PINSCOPE_SANITIZE "" CACHE STRING "For -fsanitize=, with Clang; see tests/sanitizers/run")
if(PINSCOPE_SANITIZE)
  add_compile_options(-fsanitize=${PINSCOPE_SANITIZE})
  add_link_options(-fsanitize=${PINSCOPE_SANITIZE})
endif()

set(PINSCOPE_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
add_library(pinscope_options INTERFACE)
target_include_directories(pinscope_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(pinscope_options INTERFACE
  ${PINSCOPE_WARNINGS} -fno-semantic-interposition -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)

# Declarations only: no part of pinscope links to CUDA.
find_path(PINSCOPE_CUDA_INCLUDE_DIR cuda_runtime_api.h REQUIRED
  PATH_SUFFIXES targets/x86_64-linux/include include)
add_library(pinscope_cuda_headers INTERFACE)
target_include_directories(pinscope_cuda_headers SYSTEM INTERFACE ${PINSCOPE_CUDA_INCLUDE_DIR})

# What a user runs, without the tests. Each folder adds its targets to it.
add_custom_target(pinscope-product)

# Replaces the target's library search path, to which conda's compiler adds the environment's.
function(pinscope_set_rpath target rpath)
  set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON)
  if(rpath)
    target_link_options(${target} PRIVATE "LINKER:-rpath,${rpath}")
  endif()
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DFILE=$<TARGET_FILE:${target}> "-DRPATH=${rpath}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/SetRpath.cmake)
endfunction()

# A target that keeps a copy of the files under `folder` that match `pattern`.
function(pinscope_copy_files target folder destination pattern)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source} ${source}${pattern})
  foreach(file IN LISTS files)
    add_custom_command(OUTPUT ${destination}/${file} DEPENDS ${source}${file} VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy ${source}${file} ${destination}/${file})
  endforeach()
  list(TRANSFORM files PREPEND ${destination}/)
  add_custom_target(${target} ALL DEPENDS ${files})
endfunction()

# Copies the shared libraries that a program needs, other than LibTorch and those that every system
# has, to a folder in lib/pinscope. Any further arguments are more folders for it to search.
function(pinscope_bundle_libraries target folder)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:${target}>
            -DDESTINATION=${PINSCOPE_LIB_DIR}/${folder} -DCMAKE_OBJDUMP=${CMAKE_OBJDUMP}
            -DCMAKE_STRIP=${CMAKE_STRIP}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/BundleLibraries.cmake)
  string(JOIN : rpath "$ORIGIN/../lib/pinscope/${folder}" ${ARGN})
  pinscope_set_rpath(${target} "${rpath}")
endfunction()

# Compiles each folder of a target as one file, as most of a small file's time goes to its headers.
# So two files of a folder cannot use one name for two private things. Call it last.
function(pinscope_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
