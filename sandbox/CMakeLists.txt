add_library(pinscope_sandbox STATIC
  changes.cpp
  confinement.cpp
  downloads.cpp
  file_calls.cpp
  listings.cpp
  name_calls.cpp
  overlay.cpp
  programs.cpp
  resolver.cpp
  sandbox.cpp
  sparse_writes.cpp
  supervisor.cpp
  system_calls.cpp
  tracee.cpp)
target_link_libraries(pinscope_sandbox PUBLIC pinscope_format)
pinscope_compile_by_folder(pinscope_sandbox)
