#!/bin/sh
# Runs the OpenCL kernel checker on the Oclgrind simulator, and fails if that reports an invalid
# access, a data race or a misuse of the API. Exits with 77 (skipped) if Oclgrind is missing.
# Usage: oclgrind.sh ICD_LIBRARY GROUP_ITEMS LOCAL_BYTES CHECKER [OPTION...]
set -eu
if [ ! -f "$1" ]; then
    echo "skipped: Oclgrind is not installed"
    exit 77
fi
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# The oclgrind command preloads a library, which has no effect on one that opens the ICD loader
# itself. These variables are its options.
export OCL_ICD_VENDORS="$1" OCLGRIND_MAX_WGSIZE="$2" OCLGRIND_LOCAL_MEM_SIZE="$3"
export OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_CHECK_API=1 OCLGRIND_MAX_ERRORS=10
shift 3

# Inlining leaves an LLVM intrinsic that Oclgrind 21.10 cannot run.
export OCLGRIND_BUILD_OPTIONS=-fno-inline

status=0
"$@" --device oclgrind 2>"$log" || status=$?
if [ -s "$log" ]; then
    cat "$log"
    exit 1
fi
exit "$status"
