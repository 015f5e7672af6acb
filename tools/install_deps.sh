#!/bin/sh
# Installs what is missing, on Debian and Ubuntu; elsewhere, says what to install.
# Usage: tools/install_deps.sh build|test|lint
set -eu
cd "$(dirname "$0")/.."

LINT_VENV=.venv-lint
LINT_PACKAGES="ruff==0.17.8 mypy==2.5.0 numpy==2.4.6" # mypy reads NumPy's annotations

packages=""
descriptions=""

# need PACKAGES DESCRIPTION COMMAND...: the packages are missing if the command fails.
need() {
    wanted=$1 description=$2
    shift 2
    if ! "$@" >/dev/null 2>&1; then
        packages="$packages $wanted"
        descriptions="$descriptions
  - $description"
    fi
}

can_include() {
    # shellcheck disable=SC2086 # CC may hold several words
    echo "#include <$1>" | ${CC:-cc} -E -x c -
}

find_missing() {
    need "gcc libc6-dev" "a C11 compiler, with the C library's headers" can_include pthread.h
    need make "make" command -v make
    need cmake "CMake 3.16 or later" command -v cmake
    if [ -f /etc/debian_version ]; then # elsewhere, the build leaves out OpenCL without them
        need opencl-c-headers "the OpenCL headers" can_include CL/cl.h
    fi
    [ "$1" != build ] || return 0
    need python3 "Python 3.10 or later" python3 -c "import unittest"
    if [ -f /etc/debian_version ]; then # elsewhere, the tests that lack these are skipped
        need "ocl-icd-libopencl1 pocl-opencl-icd" "PoCL" test -f /etc/OpenCL/vendors/pocl.icd
        need oclgrind "Oclgrind" command -v oclgrind
    fi
    [ "$1" != test ] || return 0
    need python3-venv "Python's venv module" python3 -c "import ensurepip, venv"
    need clang-format "clang-format" command -v clang-format
    need clang-tidy "clang-tidy" command -v clang-tidy
    need shellcheck "ShellCheck" command -v shellcheck
}

give_up() {
    echo "$1 Please install:$descriptions" >&2
    exit 1
}

install_missing() {
    if [ ! -f /etc/debian_version ] || ! command -v apt-get >/dev/null; then
        give_up "Some tools are missing."
    fi
    sudo=""
    if [ "$(id -u)" -ne 0 ]; then
        command -v sudo >/dev/null || give_up "Installing$packages needs root, and sudo is missing."
        sudo=sudo
    fi
    echo "Installing$packages"

    # One unreachable source fails the update, yet the packages may well come from another.
    $sudo apt-get update -qq || true
    # shellcheck disable=SC2086 # a list of words
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        $packages || give_up "apt-get failed."
}

install_python_linters() {
    stamp=$LINT_VENV/installed
    [ "$(cat "$stamp" 2>/dev/null)" != "$LINT_PACKAGES" ] || return 0
    echo "Installing $LINT_PACKAGES in $LINT_VENV"
    python3 -m venv --clear "$LINT_VENV"
    # shellcheck disable=SC2086 # a list of words
    "$LINT_VENV/bin/pip" install --quiet --disable-pip-version-check $LINT_PACKAGES
    echo "$LINT_PACKAGES" >"$stamp"
}

case "${1:-}" in
build | test | lint) find_missing "$1" ;;
*)
    echo "usage: $0 build|test|lint" >&2
    exit 2
    ;;
esac
[ -z "$packages" ] || install_missing
[ "$1" != lint ] || install_python_linters
