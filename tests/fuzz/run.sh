#!/usr/bin/env bash
# usage: tests/fuzz/run.sh FUZZ_READERS FOLDER TIMES [EXTENSION]...
#
# Fuzzes each reader from the seeds with its extension, for TIMES its short run. The inputs that it
# grows, and any that fails, are left in FOLDER.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
fuzzer=$(realpath "$1") folder=$2 times=$3
shift 3
declare -A runs=([csv]=4000 [xyz]=2000 [ply]=3000 [pcd]=3000 [npy]=3000 [las]=3000 [laz]=400 [bin]=500)
(($#)) || set -- "${!runs[@]}"

mkdir -p "$folder"
cd "$folder"
for extension; do
    rm -rf "corpus-$extension"
    mkdir "corpus-$extension"
    cp "$here"/seeds/*."$extension" "corpus-$extension"
    # LASzip reserves what a chunk claims before it finds the file too short, but does not touch it.
    limit=64
    [[ $extension != la? ]] || limit=1000000
    if ! FUZZ_EXTENSION=$extension ASAN_OPTIONS=allocator_may_return_null=1 "$fuzzer" -seed=1 \
        -runs=$((times * runs[$extension])) -max_len=2048 -timeout=60 -malloc_limit_mb=$limit \
        -dict="$here/words.dict" -print_funcs=0 "corpus-$extension" >"$extension.log" 2>&1; then
        tail -n 60 "$extension.log"
        exit 1
    fi
    echo "$extension: $(tail -n 1 "$extension.log")"
done
