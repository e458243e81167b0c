#!/usr/bin/env bash
# Runs clang-tidy on one file, against the standard library of the compiler that builds it.
set -euo pipefail

prefix=$(readlink -f build/env)
triple=x86_64-conda-linux-gnu
if ! output=$("$prefix/bin/clang-tidy" -p build --quiet \
  --extra-arg="--target=$triple" \
  --extra-arg="--sysroot=$prefix/$triple/sysroot" \
  --extra-arg="--gcc-toolchain=$prefix" \
  --extra-arg="-idirafter$("$prefix/bin/$triple-gcc" -print-file-name=include)" \
  --extra-arg=-Wno-unknown-warning-option \
  --extra-arg=-Wno-ignored-optimization-argument \
  "$1" 2>&1); then
  echo "$output"
  exit 1
fi
