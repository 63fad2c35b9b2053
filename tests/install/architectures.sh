#!/usr/bin/env bash
# usage: architectures.sh CMAKE
#
# The architectures that make and pip choose, with stand-ins for nvidia-smi and nvcc.
set -euo pipefail
cmake=$1 script=$(dirname "$0")/../../cmake/architectures.cmake
tools=$(mktemp -d)
trap 'rm -rf "$tools"' EXIT
printf '#!/bin/sh\nprintf "sm_%%s\\n" 70 75 80 86 90 120\n' >"$tools/nvcc"
printf '#!/bin/sh\ncat "%s/gpus"\n' "$tools" >"$tools/nvidia-smi"
chmod +x "$tools"/*

# expect ARCHITECTURES LINE...: with these lines from nvidia-smi.
expect() {
    printf '%s\n' "${@:2}" >"$tools/gpus"
    PATH=$tools:$PATH "$cmake" -DSHEAF_GPUS_HERE=ON -DCMAKE_CUDA_COMPILER=nvcc -P "$script" 2>&1 |
        diff - <(echo "$1")
}
usual="75-real;80-real;90"
expect 86 8.6 8.6
expect "120;75" 12.0 6.1 7.5
expect 90 14.0
expect "$usual" 7.0
expect "$usual" "No devices were found"
expect "$usual" "Failed to initialize NVML: Driver/library version mismatch" "NVML version: 580.9"
