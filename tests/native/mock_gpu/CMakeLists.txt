# NVIDIA's libraries as far as CUPTI and NVML see them, built on their real headers.
function(add_mock name version)
  add_library(mock_${name} SHARED ${name}.cpp)
  target_compile_options(mock_${name} PRIVATE -O0 ${PINSCOPE_WARNINGS})
  target_link_libraries(mock_${name} PUBLIC pinscope_cuda_headers PRIVATE ${ARGN})
  target_link_options(mock_${name} PRIVATE $<$<EQUAL:${version},13>:LINKER:--default-symver>)
  set_target_properties(mock_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/mock_gpu/${name})
  pinscope_set_rpath(mock_${name} "")
endfunction()

add_mock(cuda 1)
add_mock(cudart 13 mock_cuda)
add_mock(cupti 13 mock_cuda)
add_mock(nccl 2 mock_cuda)
add_mock(nvidia-ml 1)

add_executable(mock_job job.cpp)
target_compile_options(mock_job PRIVATE -O0 -g ${PINSCOPE_WARNINGS})
target_link_libraries(mock_job PRIVATE pinscope_header mock_cuda mock_cudart mock_nccl)
pinscope_set_rpath(mock_job "")
