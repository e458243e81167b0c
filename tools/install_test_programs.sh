#!/usr/bin/env bash
# Installs, from Debian's packages, what the tests of the window and of the HTML report drive.
# It needs root. Without these programs, those tests are skipped and say so.
set -euo pipefail

if ! command -v Xvfb >/dev/null || ! command -v xdotool >/dev/null ||
  ! command -v chromium-headless-shell >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq
  apt-get install -qq --yes --no-install-recommends \
    xvfb xdotool libgl1 libglx-mesa0 libgl1-mesa-dri chromium-headless-shell >/dev/null
fi
