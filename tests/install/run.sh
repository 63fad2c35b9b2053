#!/usr/bin/env bash
# usage: run.sh BUILD headers|package|pkg_config|subdirectory|guide
#
# Uses sheaf in one of the ways that a C project can. CC, CXX, NVCC and CMAKE name the tools.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
build=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

needs() {
    command -v "$1" >/dev/null && return
    echo "skipped: needs $2"
    exit 77
}

# The copy is moved, so that nothing can depend on where it was put.
install_copy() {
    "$CMAKE" --install "$build" --prefix first >/dev/null
    mv first prefix
    export PATH=$PWD/prefix/bin:$PATH
    libraries=$(dirname "$(find "$PWD/prefix" -name libsheaf.so)")
    export PKG_CONFIG_PATH=$libraries/pkgconfig
    [[ ! -e $libraries/libsheaf_mpi.so ]] || mpi_example=$here/../../examples/mpi_radius.c
}

counts_pairs() { diff <(printf '0 0\n1 0\n5 5\n' | "$@") <(echo 5); }

build_user() {
    "$CMAKE" -S "$here/user" -B user "$@" >/dev/null
    "$CMAKE" --build user >/dev/null
    counts_pairs user/shared
    counts_pairs user/static
}

# The folders beside these headers hold their parts, some of which are for CUDA alone.
headers() {
    needs "$CXX" "a C++ compiler"
    install_copy
    for header in prefix/include/sheaf/*.h; do
        flags=(-Wall -Wextra -Wpedantic -Werror -fsyntax-only -Iprefix/include)
        if [[ $header == */mpi.h ]]; then
            [[ $mpi_example ]] || continue
            read -ra folders <<<"$MPI_INCLUDE"
            flags+=("${folders[@]/#/-isystem}")
        fi
        "$CC" -std=c11 "${flags[@]}" -x c - <<<"#include <sheaf/${header##*/}>"
        "$CXX" -std=c++11 "${flags[@]}" -x c++ - <<<"#include <sheaf/${header##*/}>"
    done
    [[ $("$CC" -ffast-math -fsyntax-only prefix/include/sheaf/query.h 2>&1) == *"wrong hits"* ]]
}

package() {
    install_copy
    build_user -DCMAKE_PREFIX_PATH="$PWD/prefix" -DMPI_EXAMPLE="$mpi_example"
    [[ $(printf '0 0\n1 0\n5 5\n' | sheaf radius - -r 1 --json) =~ \"pairs\":\ ?5, ]]
    [[ ! $mpi_example ]] || { ldd -r user/ranks prefix/bin/sheaf-mpi | awk '/not found|undefined/ { exit 1 }'; }
    [[ $mpi_example ]] && command -v "$CXX" >/dev/null || return 0
    "$CMAKE" user -DWITH_CXX=ON >/dev/null
    "$CMAKE" --build user --target from_cxx >/dev/null
    user/from_cxx
    "$CMAKE" -S "$here/cxx_only" -B cxx_only -DCMAKE_PREFIX_PATH="$PWD/prefix" >/dev/null
    "$CMAKE" --build cxx_only >/dev/null
    cxx_only/mpi_user
    cxx_only/mpi_static_user
}

# shellcheck disable=SC2046 # pkg-config prints several words.
pkg_config() {
    needs pkg-config pkg-config
    install_copy
    [[ "sheaf $(pkg-config --modversion sheaf)" == "$(sheaf --version)" ]]
    "$CC" "$here/user/count.c" $(pkg-config --cflags --libs sheaf sheaf-io sheaf-kernel) -o shared
    LD_LIBRARY_PATH=$libraries counts_pairs ./shared
    [[ ! $mpi_example ]] || "$MPICC" "$mpi_example" $(pkg-config --cflags --libs sheaf-mpi) -o ranks
    rm "$libraries"/*.so*
    "$CC" "$here/user/count.c" $(pkg-config --static --cflags --libs sheaf sheaf-io) -o static
    counts_pairs ./static
}

subdirectory() {
    build_user -DSHEAF_SOURCE="$here/../.." -DSHEAF_CUDA=OFF
}

# The commands of docs/cuda.md, in a folder that looks like a checkout after make.
# shellcheck disable=SC2317 # The page calls these two functions.
guide() {
    ln -s "$here"/../../{include,examples} .
    mkdir build
    cp -P "$build"/libsheaf.so* build
    cc() { command "$CC" "$@"; }
    nvcc() { if [[ $NVCC ]]; then command "$NVCC" "$@"; else echo "skipped: nvcc $*"; fi; }
    eval "$(awk '/^```/ { inside = $0 == "```sh"; next } inside' "$here/../../docs/cuda.md")" >printed
    cat printed
    grep -qx '1: 1 2 0' printed
}

mpi_example=
"$2"
