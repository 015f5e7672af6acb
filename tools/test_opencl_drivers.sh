#!/bin/sh
# Tests the OpenCL back end on drivers that need no GPU: see with_opencl.sh.
# Usage: tools/test_opencl_drivers.sh [-b BUILD] [-f] [pocl] [intel] [rusticl]
#   -b BUILD  a build with its tests; the default is build
#   -f        the full sets: every public model, every stored case, and more rounds of the checker.
#             Otherwise it runs the checker and four models, in about a minute for each driver.
# With no driver named, it tests all three. The public models are in $QEXACT_SHARED or ../shared.
set -eu
cd "$(dirname "$0")/.."

build=build full=false
while getopts b:f option; do
    case $option in
    b) build=$OPTARG ;;
    f) full=true ;;
    *) exit 2 ;;
    esac
done
shift $((OPTIND - 1))
[ $# -gt 0 ] || set -- pocl intel rusticl

# Per-channel int8, uint8 with detection, dynamic range, and int16 with state.
models="mlperf_kws_dscnn ssd_mobilenet_v1_uint8_nms mlperf_kws_hybrid nnse_lstm_int16"
rounds="--rounds 30 --large-rounds 1"
if $full; then
    models="" rounds="--rounds 200 --large-rounds 4"
fi

scratch=$(cd "$build" && pwd)/tests/opencl-scratch-optimized
export QEXACT_CACHE_DIR="$scratch/qexact" POCL_CACHE_DIR="$scratch/pocl"
export POCL_WORK_GROUP_SPECIALIZATION=0 # or it compiles again for each size of work-group

failures=""

# check TITLE COMMAND...: runs it on $driver. The status 77 is a skip, which has said why.
check() {
    title="$driver: $1" status=0
    shift
    printf '\n-- %s\n' "$title"
    tools/with_opencl.sh "$driver" "$@" || status=$?
    [ $status -eq 0 ] || [ $status -eq 77 ] || failures="$failures
  $title"
}

for driver in "$@"; do
    # shellcheck disable=SC2086 # lists of words
    check "the kernel checker" "$build/tests/check_opencl_kernels" --device 0 $rounds
    # shellcheck disable=SC2086
    check "public models" sh tests/conformance/conformance.sh python3 "$build/qexact" \
        "${QEXACT_SHARED:-../shared}/models" opencl $models
    check "sessions" "$build/tests/test_opencl_sessions"
    if [ "$driver" = intel ]; then
        # shellcheck disable=SC2016 # the inner shell expands them
        check "the dot-product extension is in use" sh -c \
            '"$0" bench "$1" --backend opencl --layers | grep _dot' \
            "$build/qexact" examples/digits/model.tflite
    fi
    if $full; then
        for pack in tests/data/cases/*.bin; do
            check "$pack" "$build/tests/test_operators" "$pack" --backend=opencl
        done
    fi
done

if [ -n "$failures" ]; then
    echo "Failed:$failures"
    exit 1
fi
echo "Passed on: $*"
