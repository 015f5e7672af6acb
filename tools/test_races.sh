#!/bin/sh
# Runs the tests that share work between threads under ThreadSanitizer, in build-races.
# Usage: tools/test_races.sh [CMAKE_OPTION...]
# They take a sample of the stored cases, or all of them with QEXACT_TEST_EVERY_CASE=1.
set -eu
cd "$(dirname "$0")/.."
cmake -S . -B build-races -DQEXACT_SANITIZE=thread -DQEXACT_OPENCL=OFF \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 "$@" >/dev/null
cmake --build build-races --target test_pool test_concurrency test_planning_threads \
    --parallel "${JOBS:-$(nproc)}"

# Older sanitizers cannot start under the wide address randomization of recent kernels.
set --
if setarch -R true 2>/dev/null; then
    set -- setarch -R
fi
export TSAN_OPTIONS=halt_on_error=1
"$@" build-races/tests/test_pool
"$@" build-races/tests/test_planning_threads
"$@" build-races/tests/test_concurrency tests/data/cases/*.bin
