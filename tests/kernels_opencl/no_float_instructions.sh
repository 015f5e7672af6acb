#!/bin/sh
# Compiles the kernels that handle floats as for a device whose own arithmetic cannot be used, and
# fails if a floating-point instruction is left: there, it could flush a denormal or round wrongly.
# Exits with 77 (skipped) if Clang is missing.
# Usage: no_float_instructions.sh SOURCE_ROOT
set -eu
if ! command -v clang >/dev/null; then
    echo "skipped: Clang is not installed"
    exit 77
fi
cd "$1"
code=$(mktemp)
trap 'rm -f "$code"' EXIT

# routine.cl holds every routine, whichever one its kernel calls.
for file in routine map finish matmul:0 matmul:1; do
    clang -target spir64 -cl-std=CL1.2 -D__OPENCL_VERSION__=120 -O0 -femit-all-decls -S -emit-llvm \
        -Iinclude -Isrc -Isrc/opencl -DROUTINE=qx_screen_routine -DARGS=qx_screen_args \
        -DBITS=4 -DHYBRID="${file#*:}" -o - "src/opencl/portable/${file%:*}.cl" >>"$code"
done

# A built-in function's mangled name starts with _Z.
awk '
    /^define / { match($0, /@[A-Za-z0-9_]+/); name = substr($0, RSTART + 1, RLENGTH - 1); seen++ }
    / = (fadd|fsub|fmul|fdiv|frem|fneg|fcmp|fptosi|fptoui|sitofp|uitofp|fpext|fptrunc) / ||
        /call .*float.* @(_Z|llvm\.)|call .*@_Z.*\(.*float/ { print name ":" $0; found = 1 }
    END { exit found || !seen }
' "$code" || {
    echo "Write these with the functions of src/primitives/routines/float32.h."
    exit 1
}
