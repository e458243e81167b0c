#!/usr/bin/env bash
# Prints the prefix of the environment that a file describes, creating it on first use.
# usage: ensure_env.sh [FILE]   (default: environment.yml)
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${PINSCOPE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pinscope}
described_in=${1:-$root/environment.yml}
prefix=$cache/env-$(grep -v '^ *#' "$described_in" | sha256sum | cut -c1-12)

create() {
  # The solvers write temporary files beside the specification, so they get a copy.
  local spec=$cache/environment.yml
  cp "$described_in" "$spec"
  if command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$prefix" --file "$spec"
  elif command -v mamba >/dev/null; then
    mamba env create --yes --prefix "$prefix" --file "$spec"
  elif command -v conda >/dev/null; then
    conda env create --prefix "$prefix" --file "$spec"
  elif python3 -m pip --version >/dev/null 2>&1; then
    python3 -m pip install --quiet --upgrade --target "$cache/rattler" 'py-rattler>=0.9' pyyaml
    PYTHONPATH=$cache/rattler python3 "$root/tools/create_env.py" "$spec" "$prefix"
  else
    echo "dev: setting up needs micromamba, mamba, conda, or python3 with pip"
    return 1
  fi
}

if [[ ! -f $prefix/.complete ]]; then
  mkdir -p "$cache"
  exec 9>"$cache/setup.lock"
  flock 9
  if [[ ! -f $prefix/.complete ]]; then
    echo "dev: creating the environment in $prefix (once)" >&2
    rm -rf "$prefix"
    create >&2
    touch "$prefix/.complete"
  fi
fi
echo "$prefix"
