#!/usr/bin/env bash
# usage: scripts/setup.sh [test] [torch] [bench] [lint] [ci] [wheels] [pythons] [manylinux] [aarch64]
#
# Installs what is missing for the build and for each job named. With nothing missing it prints
# and installs nothing. System packages come from apt, and the rest goes into .deps/. It fails only
# if the build or the linters cannot run; anything else is reported and left out.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.deps/venv
nanoflann=$PWD/.deps/nanoflann
laszip=$PWD/.deps/laszip
torch=$PWD/.deps/torch
PATH=$venv/bin:$PATH

have() { command -v "$1" >/dev/null; }

# compiles COMPILER LANGUAGE SOURCE. The compiler may come with a launcher or flags.
compiles() { printf '%s\n' "$3" | $1 -x "$2" -fsyntax-only - 2>/dev/null; }

have_cc() { compiles "${CC:-cc}" c '#include <pthread.h>'; }
have_cxx() { compiles "${CXX:-c++}" c++ '#include <cstddef>'; }
have_cmocka() { compiles "${CC:-cc}" c $'#if !__has_include(<cmocka.h>)\n#error\n#endif'; }
have_libzip() { compiles "${CC:-cc}" c '#include <zip.h>'; }
have_libpng() { compiles "${CC:-cc}" c '#include <png.h>'; }
have_mpi() { have mpiexec && compiles mpicc c '#include <mpi.h>'; }
have_nanoflann() { [[ -f $nanoflann/include/nanoflann.hpp ]]; }
have_library() { PATH=$PATH:/sbin ldconfig -p 2>/dev/null | grep -F "$1 " >/dev/null; }
have_laszip() { [[ -e $laszip/lib/liblaszip.so.8 ]] || have_library liblaszip.so.8; }
have_peers() { python3 -c 'import scipy, sklearn, vesin' 2>/dev/null; }
have_bench_peers() { python3 -c 'import dbscan, fpsample, pykdtree, small_gicp' 2>/dev/null; }
have_file_peers() { python3 -c 'import laspy, lazrs, plyfile' 2>/dev/null; }
have_pytest() { python3 -c 'import hypothesis, nanobind, numpy, pytest' 2>/dev/null; }
have_requirements() { python3 -c 'import laszip, PIL' 2>/dev/null; }
have_atoms() { python3 -c 'import ase, matscipy_neighbours' 2>/dev/null; }
have_matplotlib() { python3 -c 'import matplotlib' 2>/dev/null; }
have_frames() { python3 -c 'import ml_dtypes, pandas' 2>/dev/null; }
have_python_h() { python3 -c '
import os, sys, sysconfig
assert sys.version_info >= (3, 11)
os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; }
have_auditwheel() { have auditwheel && have patchelf; }
have_cross_cc() { compiles aarch64-linux-gnu-gcc c '#include <pthread.h>'; }
have_stubs() { python3 -c 'import importlib.metadata as m; m.version("scipy-stubs")' 2>/dev/null; }
have_strace() { strace -o /dev/null true 2>/dev/null; }
have_fuzzer() { compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*" >/dev/null; }
have_cmake() {
    have cmake && printf '3.25\n%s\n' "$(cmake --version | awk 'NR == 1 { print $3 }')" | sort -CV
}

apt_updated=false
from_apt() {
    have apt-get || return
    local run=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ((EUID != 0)); then
        have sudo || return
        if [[ -t 0 ]]; then run=(sudo "${run[@]}"); else run=(sudo -n "${run[@]}"); fi
    fi
    $apt_updated || "${run[@]}" update || true
    apt_updated=true
    "${run[@]}" install -y --no-install-recommends "$@" >/dev/null
}

from_pip() {
    if [[ ! -x $venv/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || from_apt python3 python3-venv || return
        python3 -m venv --system-site-packages "$venv" || return
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

install_cmake() {
    if ! have cmake && from_apt cmake && have_cmake; then return; fi
    from_pip 'cmake>=3.25'
}

# from_conda FOLDER ARGUMENT...
from_conda() {
    local conda
    conda=$(type -P micromamba mamba conda | head -n 1) || true
    [[ $conda ]] && "$conda" create --yes --quiet --prefix "$1" \
        --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# Distributions carry 1.4, which has no threaded build.
install_nanoflann() { from_conda "$nanoflann" --no-deps 'nanoflann>=1.5'; }

# Debian 12 has no package of it, and asking apt would take a password at every build.
install_laszip() {
    from_conda "$laszip" --no-deps 'laszip=3.4' ||
        { apt-cache show liblaszip8 &>/dev/null && from_apt liblaszip8; }
}

# PyPI's PyTorch brings 3 GB of CUDA. conda-forge's for the CPU needs its own C++ library, and so
# its own Python, which is of the same version so that it can load the package.
have_torch() { "$torch/bin/python" -c 'import ase, pytest, torch_geometric, vesin' 2>/dev/null; }
install_torch() {
    from_conda "$torch" "python=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
        'pytorch=*=cpu_generic*' pip &&
        "$torch/bin/pip" install --quiet --disable-pip-version-check --root-user-action=ignore \
            'torch_geometric>=2.8' ase hypothesis pytest scipy vesin
}

# provide NAME CHECK INSTALL...: succeeds if CHECK does, before or after running INSTALL.
provide() {
    local name=$1 check=$2
    shift 2
    $check && return
    echo "setup: looking for a way to install $name"
    "$@" && hash -r && $check
}

need() {
    provide "$@" && return
    echo "setup: could not install $1. Install it, then run this again." >&2
    exit 1
}

# want TESTS WHAT-IS-LOST NAME CHECK INSTALL...: TESTS matches those that are skipped without it.
may_skip=()
want() {
    provide "${@:3}" && return
    echo "setup: could not install $3, so leaving out $2"
    may_skip+=("$1")
}

need "a C compiler" have_cc from_apt gcc libc6-dev
need "CMake 3.25 or later" have_cmake install_cmake
# A wheel takes its codecs from PyPI.
if [[ ! $* =~ ^(wheels|pythons|manylinux)$ ]]; then
    want 'laz|laspy|real_clouds' "LAZ files" "LASzip (it takes micromamba, mamba or conda)" \
        have_laszip install_laszip
    want 'compressed|real_clouds' "compressed PCD files" liblzf "have_library liblzf.so.1" \
        from_apt liblzf1
    want npz "writing .npz files" libzip have_libzip from_apt libzip-dev
    want plots "drawing .png files" libpng have_libpng from_apt libpng-dev
fi

for_tests_and_benchmarks() {
    want 'standin|python|headers' "the stand-in, the Python package and nanoflann" \
        "a C++ compiler" have_cxx from_apt g++
    want . "the command line's tests and the scoreboard" "Python 3" "have python3" from_apt python3
    want '^peers_' "the comparisons with peers" "SciPy, scikit-learn and vesin" \
        have_peers from_pip scipy scikit-learn vesin
    want 'laspy|plyfile' "the readers' tests against them" "laspy, lazrs and plyfile" \
        have_file_peers from_pip laspy lazrs plyfile
    want python "the Python package" "Python 3.11 or later with its headers" have_python_h \
        from_apt python3-dev
    want python "the Python package" "nanobind, NumPy, pytest and Hypothesis" have_pytest \
        from_pip nanobind numpy pytest hypothesis
    want python "the Python package" "laszip and Pillow" have_requirements \
        from_pip 'laszip>=0.3,<0.4' pillow
}

for job; do
    case $job in
    test)
        for_tests_and_benchmarks
        want '^io_|^unit_' "the unit tests" cmocka have_cmocka from_apt libcmocka-dev
        want '^$' "its tests of data frames and bfloat16" "pandas and ml_dtypes" have_frames \
            from_pip pandas ml_dtypes
        want '^$' "its tests and guide for atoms" "ASE and matscipy-neighbours" have_atoms \
            from_pip ase matscipy-neighbours
        want mpi_ "the distributed search" "Open MPI" have_mpi from_apt libopenmpi-dev openmpi-bin
        want fuzz "the fuzzer" "Clang with libFuzzer" have_fuzzer from_apt clang libclang-rt-dev
        want cli_faults "the tests of failed writes" "a working strace" have_strace from_apt strace
        want pkg_config "the test of the pkg-config files" pkg-config "have pkg-config" \
            from_apt pkg-config
        want locale "the test of locales" "the locale sources" "test -d /usr/share/i18n/locales" \
            from_apt locales
        mkdir -p .deps
        printf '%s\n' '^$' "${may_skip[@]}" >.deps/may_skip.txt # For scripts/check_skips.sh.
        ;;
    bench)
        for_tests_and_benchmarks
        want '^$' "four peers" "pykdtree, dbscan, fpsample and small_gicp" have_bench_peers \
            from_pip pykdtree dbscan fpsample small_gicp
        want '^$' "the manual's chart" Matplotlib have_matplotlib from_pip matplotlib
        want '^$' "a peer" "nanoflann (it takes micromamba, mamba or conda)" \
            have_nanoflann install_nanoflann
        ;;
    torch)
        need "PyTorch and PyG (they take micromamba, mamba or conda)" have_torch install_torch
        ;;
    lint)
        need git "have git" from_apt git
        need clang-format "have clang-format" from_apt clang-format
        need clang-tidy "have clang-tidy" from_apt clang-tidy
        need shellcheck "have shellcheck" from_apt shellcheck
        need "Python 3" "have python3" from_apt python3
        need ruff "have ruff" from_pip ruff==0.17.8 # Releases change its default rules.
        need mypy "have mypy" from_pip mypy
        need "SciPy's types" have_stubs from_pip scipy-stubs
        ;;
    ci)
        need ccache "have ccache" from_apt ccache
        ;;
    wheels)
        need "auditwheel and patchelf" have_auditwheel from_pip auditwheel patchelf
        ;;
    pythons)
        for version in 3.11 3.12; do
            need "Python $version (it takes micromamba, mamba or conda)" \
                "test -x .deps/python$version/bin/python" \
                from_conda "$PWD/.deps/python$version" "python=$version"
        done
        ;;
    manylinux)
        platform=linux-$(uname -m | sed s/x86_//)
        need "GCC for glibc 2.28 (it takes micromamba, mamba or conda)" \
            "test -x .deps/manylinux/bin/$(uname -m)-conda-linux-gnu-g++" \
            from_conda "$PWD/.deps/manylinux" "gxx_impl_$platform=12" "sysroot_$platform=2.28"
        ;;
    aarch64)
        need "GCC for aarch64" have_cross_cc from_apt gcc-aarch64-linux-gnu libc6-dev-arm64-cross
        need qemu-user "have qemu-aarch64" from_apt qemu-user
        ;;
    *)
        echo "usage: scripts/setup.sh [test] [torch] [bench] [lint] [ci] [wheels] [pythons]" \
            "[manylinux] [aarch64]" >&2
        exit 2
        ;;
    esac
done
