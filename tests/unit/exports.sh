#!/usr/bin/env bash
# usage: exports.sh INCLUDE LIBRARY...
#
# The shared libraries export just what the headers declare, and need only the C library.
# libsheaf_mpi needs libsheaf and MPI as well, so it comes last, if it was built.
set -euo pipefail

libraries=("${@:2}") without=mpi.h
if [[ ${*: -1} == */libsheaf_mpi.* ]]; then
    unset 'libraries[-1]'
    without=
fi

declared() { grep --exclude="$without" -rhoP '^SHEAF_API [^(]*\b\Ksheaf_\w+(?=\()' "$1" | sort -u; }
exported() { nm --dynamic --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort; }

diff --label declared --label exported --unified=0 <(declared "$1") <(exported "${@:2}")

needed=$(readelf --dynamic "${libraries[@]}" | grep NEEDED)
if grep -vE '\[(ld-linux.*|lib(c|m|dl|rt|pthread))\.so' <<<"$needed"; then
    exit 1
fi
