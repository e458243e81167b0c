cmake_minimum_required(VERSION 3.25)
project(pinscope VERSION 0.1.0 LANGUAGES C CXX)

option(PINSCOPE_TESTS "Build the tests" ON)

include(cmake/Project.cmake)

add_subdirectory(dryrun)

if(PINSCOPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
