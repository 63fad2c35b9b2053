#!/usr/bin/env bash
# usage: bench/page.sh BUILD [BLOCK]...
#
# Runs the benchmarks in the folder BUILD, and puts what each prints between `<!-- BLOCK -->` and
# `<!-- end -->` in the docs. By default it runs every block that this machine can. A benchmark that
# fails, or finds a wrong result, leaves its block as it was and ends the run.
set -euo pipefail
build=$(realpath "${1:?usage: bench/page.sh BUILD [BLOCK]...}")
shift
cd "$(dirname "$0")/../docs"

declare -A commands=(
    [radius-gpu]="bench_radius --device gpu --clouds all"
    [radius-cpu]="bench_radius --device cpu --seconds 2"
    [radius-thread]="bench_radius --contenders cpu-curve,nanoflann --threads 1 --runs 3"
    [strategies-gpu]="bench_radius --device gpu --default-builder --strategy all"
    [requests-gpu]="bench_requests gpu"
    [requests-cpu]="bench_requests cpu --clouds uniform,scan --runs 3"
    [queries-gpu]="bench_queries --device gpu --seconds 1"
    [queries-cpu]="bench_queries --device cpu --runs 3 --seconds 1"
    [collect-gpu]="bench_collect"
    [sweep-gpu]="bench_sweep gpu --results 4.2e9 --plot sweep-gpu.svg"
    [sweep-cpu]="bench_sweep cpu --points 1e7 --results 4e8 --runs 3 --plot sweep-cpu.svg"
)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if source=$(git log -1 --format='commit %h' 2>/dev/null); then
    git diff --quiet HEAD -- ../{src,include} || source+=", with changes"
else
    source="sources outside git"
fi

# rewrite BLOCK
rewrite() {
    local page words
    page=$(grep -lxF "<!-- $1 -->" ./*.md)
    read -ra words <<<"${commands[$1]}"
    {
        # shellcheck disable=SC2016
        printf '`%s`, from %s.\n' "${commands[$1]}" "$source"
        (cd "$scratch" && "$build/${words[0]}" "${words[@]:1}")
        [[ ! -f $scratch/$1.svg ]] || printf '\n![Time against points plus results](%s.svg)\n' "$1"
    } | tee "$scratch/block"
    [[ ! -f $scratch/$1.svg ]] || mv "$scratch/$1.svg" .
    awk -v start="<!-- $1 -->" '
        NR == FNR { block = block $0 "\n"; next }
        $0 == "<!-- end -->" { inside = 0 }
        !inside { print }
        $0 == start { inside = 1; print block }
    ' "$scratch/block" "$page" >"$scratch/page"
    cp "$scratch/page" "$page"
}

has_gpu() { "$build/sheaf" radius - -r 1 --device gpu <<<"0 0 0" &>/dev/null; }

blocks=("$@")
for block in "${blocks[@]}"; do
    [[ $block && ${commands[$block]:-} ]] ||
        { echo "page.sh: no block '$block'. They are: ${!commands[*]}" >&2 && exit 2; }
done
(($#)) || mapfile -t blocks < <(printf '%s\n' "${!commands[@]}" | sort)
for block in "${blocks[@]}"; do
    if [[ $block == *-gpu ]] && ! has_gpu; then
        echo "page.sh: no GPU, so $block stays as it is" >&2
    else
        start=$SECONDS
        rewrite "$block"
        echo "page.sh: $block took $((SECONDS - start)) s" >&2
    fi
done
