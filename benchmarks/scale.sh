#!/usr/bin/env bash
# The time and memory of `report` on generated traces of growing length, and of many ranks.
set -euo pipefail
build=$(cd "$(dirname "${BASH_SOURCE[0]}")/../build" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for shape in "10000000 1" "100000000 1" "100000000 8" "5000000 1024"; do
  read -r events ranks <<<"$shape"
  "$build/benchmarks/synthetic_trace" "$scratch/trace" "$events" "$ranks" 100
  command time -f "$events events, $ranks ranks: %e s, %M KiB" \
    "$build/bin/pinscope" report "$scratch/trace" >/dev/null
  rm -r "$scratch/trace"
done
