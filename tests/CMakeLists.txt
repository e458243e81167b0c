add_subdirectory(native)
add_subdirectory(unit)
