#!/usr/bin/env bash
# Installs, from Debian's packages, what some tests drive: a display, a browser, ip and jemalloc.
# It needs root. Without these programs, those tests are skipped and say so.
set -euo pipefail

if ! command -v Xvfb >/dev/null || ! command -v xdotool >/dev/null ||
  ! command -v chromium-headless-shell >/dev/null || ! command -v ip >/dev/null ||
  [[ $(ldconfig -p) != *libjemalloc* ]]; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends \
    xvfb xdotool libgl1 libglx-mesa0 libgl1-mesa-dri chromium-headless-shell \
    iproute2 libjemalloc2 >/dev/null
fi
