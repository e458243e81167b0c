add_executable(trainer_tests
  config_test.cpp launch_test.cpp neighbours_test.cpp offload_test.cpp plan_test.cpp xyz_test.cpp)
target_link_libraries(trainer_tests PRIVATE pinscope_trainer GTest::gtest_main)
set_target_properties(trainer_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
pinscope_compile_by_folder(trainer_tests)
# One process for all, as loading LibTorch takes longer than they do.
add_test(NAME trainer_tests COMMAND trainer_tests)
