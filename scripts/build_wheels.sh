#!/usr/bin/env bash
# usage: scripts/build_wheels.sh FOLDER [PYTHON]...
#
# Builds the release wheels into FOLDER: one for Python 3.11, and one with the stable ABI for 3.12
# and later. It needs the CUDA toolkit, whose major version decides which driver the wheels need.
#
#   CUDAARCHS   the GPUs. Default: machine code from Turing to Blackwell, and PTX for the rest
#   CC, CXX     the compilers. Default: conda-forge's GCC, which links against glibc 2.28
#   CMAKE_ARGS  further options for CMake
set -euo pipefail
folder=$(realpath -m "${1:?usage: scripts/build_wheels.sh FOLDER [PYTHON]...}")
pythons=("${@:2}")
cd "$(dirname "$0")/.."
PATH=$PWD/.deps/venv/bin:$PATH
most_bytes=60000000
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

scripts/setup.sh wheels
if ((${#pythons[@]} == 0)); then
    scripts/setup.sh pythons
    pythons=("$PWD"/.deps/python3.1[12]/bin/python)
fi
if [[ -z ${CC:-} ]]; then
    scripts/setup.sh manylinux
    gnu=$PWD/.deps/manylinux/bin/$(uname -m)-conda-linux-gnu
    export CC=$gnu-gcc CXX=$gnu-g++ CUDAHOSTCXX=$gnu-g++
    AUDITWHEEL_PLAT=manylinux_2_28_$(uname -m)
    export AUDITWHEEL_PLAT
    # A function that this glibc lacks would link all the same, and fail at import.
    export CFLAGS="${CFLAGS:-} -Werror=implicit-function-declaration"
    # GCC's own specs, since conda-forge's would leave this folder on the wheel's run-time path.
    "$CC" -dumpspecs >"$scratch/specs"
    export LDFLAGS="${LDFLAGS:-} -specs=$scratch/specs"
fi
export CUDAARCHS=${CUDAARCHS:-75-real;80-real;90;100-real;120-real}
# Both wheels take the library from one folder, so only the binding is compiled twice. The folder
# starts empty, since CMake would remember the architectures of an earlier run.
export SKBUILD_BUILD_DIR=build/wheels
rm -rf $SKBUILD_BUILD_DIR

# Older systems have an older libstdc++. CMake names it for CUDA, which -static-libstdc++ would not
# change, so the linker is shown the archive first.
ln -s "$("${CXX:-c++}" -print-file-name=libstdc++.a)" "$scratch"
export LDFLAGS="${LDFLAGS:-} -L$scratch"
for python in "${pythons[@]}"; do
    python3 -m pip --python "$python" --disable-pip-version-check wheel . --no-deps \
        --wheel-dir "$scratch" --config-settings wheel.py-api=cp312 \
        --config-settings cmake.define.SHEAF_CUDA=ON
done
auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/*.whl

if find "$scratch/repaired" -type f -size +${most_bytes}c | grep .; then
    echo "build_wheels.sh: the wheels above are larger than $most_bytes bytes" >&2
    exit 1
fi
mkdir -p "$folder"
mv -v "$scratch"/repaired/*.whl "$folder"
