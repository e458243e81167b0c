# Programs that the tests run under the tracer.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_compile_options(-g1)

find_library(PINSCOPE_CUDART cudart REQUIRED PATH_SUFFIXES targets/x86_64-linux/lib)
add_executable(cuda_calls cuda_calls.c)
target_compile_options(cuda_calls PRIVATE -g -Wall -Wextra -pedantic)
target_link_libraries(cuda_calls PRIVATE pinscope_header pinscope_cuda_headers ${PINSCOPE_CUDART})

if(PINSCOPE_TRAINER)
  add_executable(libtorch_training libtorch_training.cpp)
  target_compile_options(libtorch_training PRIVATE -Og)
  target_link_libraries(libtorch_training PRIVATE pinscope_libtorch)
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_library(faults MODULE faults.c)
foreach(minor 12 99)
  add_library(fake_python_${minor} MODULE fake_python.c)
  target_compile_definitions(fake_python_${minor} PRIVATE MINOR=${minor})
endforeach()

add_library(fake_torch SHARED fake_torch.cpp)
add_executable(rough_job rough_job.cpp)
target_link_libraries(rough_job PRIVATE fake_torch Threads::Threads)

if(NOT PINSCOPE_SANITIZE)
  add_executable(rough_job_with_asan rough_job.cpp)
  target_compile_options(rough_job_with_asan PRIVATE -fsanitize=address)
  target_link_options(rough_job_with_asan PRIVATE -fsanitize=address)
  target_link_libraries(rough_job_with_asan PRIVATE fake_torch Threads::Threads)
endif()

add_subdirectory(mock_gpu)
