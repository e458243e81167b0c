# libFuzzer needs Clang. The libraries and the sysroot are those of ../../environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
  - llvm-tools=22.1.0
