#!/bin/sh
# Builds every portable OpenCL program with Intel's GPU compiler, offline. Nothing is run.
# Usage: tools/check_intel_gpu.sh [BUILD [DEVICE]]
# BUILD has its tests built. DEVICE is a name that `ocloc compile --help` lists, and has the
# dot-product extension; the default is Iris Xe. `tools/install_deps.sh drivers` installs ocloc.
set -eu
build=${1:-build} device=${2:-tgllp}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# Random cases reach every kernel and tile at once. So many are for the rarer combinations of types
# and roundings in the elementwise kernels. That makes over 500 programs, and takes some minutes.
"$build/tests/check_opencl_kernels" --rounds 30000 --write-programs "$folder"

built=0 failed=0
for source in "$folder"/*.cl; do
    options=$(cat "${source%.cl}.options")
    if ocloc compile -file "$source" -device "$device" -options "$options" \
        -out_dir "$folder/out" >"$folder/log" 2>&1; then
        built=$((built + 1))
    else
        echo "FAIL with $options: $(head -n 1 "$source")"
        cat "$folder/log"
        failed=$((failed + 1))
    fi
done
echo "$built programs build for $device, and $failed do not"
[ $failed -eq 0 ]
