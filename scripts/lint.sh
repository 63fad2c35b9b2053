#!/usr/bin/env bash
# usage: scripts/lint.sh BUILD
#
# Checks the form of every tracked source, and fails at the end if any check did. BUILD is a
# configured build folder. CUDA files get nvcc's warnings as errors in place of clang-tidy.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
build=${1:?usage: scripts/lint.sh BUILD}
failed=()

tracked() { git ls-files -- "$@"; }

# One command for each file: clang-tidy would check a file again for each target that compiles it.
mkdir -p "$build/lint"
python3 -c '
import json, sys
first = {entry["file"]: entry for entry in reversed(json.load(sys.stdin))}
json.dump(list(first.values()), sys.stdout)
' <"$build/compile_commands.json" >"$build/lint/compile_commands.json" || exit

# The files that this build compiles. Others, such as one for a missing library, have no flags.
compiled() {
    tracked "$@" | while read -r file; do
        if grep -qF "/$file\"" "$build/lint/compile_commands.json"; then
            echo "$file"
        else
            echo "lint: skipping $file, which $build does not compile" >&2
        fi
    done
}

# check NAME [XARGS-OPTION]... COMMAND...: runs the command on the files named on standard input.
check() {
    echo "lint: $1 (at $SECONDS s)"
    xargs --delimiter='\n' --no-run-if-empty "${@:2}" || failed+=("$1")
}

check clang-format clang-format --dry-run --Werror < <(tracked '*.[ch]' '*.cu' '*.cuh' '*.[ch]pp')
# shellcheck disable=SC2016
check "every group of conformance tests runs" --max-args=1 sh -c \
    'grep -qF "$0();" tests/conformance/main.c || { echo "main.c never calls $0" && exit 1; }' \
    < <(tracked 'tests/conformance/test_*.c' | xargs sed -n 's/^void \(test_[a-z_]*\)(void) {$/\1/p')
check mypy mypy --cache-dir="$build/mypy" < <(tracked '*.py' '*.pyi' ':!tests')

# tidy NAME STEPS: STEPS bounds the analyser's search of each function's paths. The flags are GCC's,
# and not all mean something to Clang.
tidy() {
    check "clang-tidy, $1" --max-procs="$(nproc)" --max-args=1 clang-tidy --quiet -p "$build/lint" \
        --extra-arg={-Qunused-arguments,-fno-caret-diagnostics} \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes="$2"}
}
# The product gets the depth of Clang's shallow mode. The rest has few paths that tests do not run.
tidy product 75000 < <(compiled {src,cli}/'*.c')
tidy "tests, examples and benchmarks" 10000 < <(compiled '*.c' '*.cpp' ':!src' ':!cli')

check shellcheck shellcheck < <(tracked '*.sh' .ci/run .ci/wheels)
check "ruff check" ruff check --no-cache --quiet < <(tracked '*.py' '*.pyi')
check "ruff format" ruff format --no-cache --quiet --diff < <(tracked '*.py' '*.pyi')

if ((${#failed[@]})); then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
