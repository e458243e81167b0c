find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(native)
add_subdirectory(unit)
if(PINSCOPE_TRAINER)
  add_subdirectory(sanitizers)
  add_subdirectory(trainer)
endif()
