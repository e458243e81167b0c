add_library(fuzz_targets OBJECT fuzz_readers.cpp)
target_link_libraries(fuzz_targets PUBLIC pinscope_analyzer pinscope_trainer_data)

# Without libFuzzer they are only compiled, so that they keep up with the code.
if(PINSCOPE_SANITIZE MATCHES fuzzer)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_targets)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
