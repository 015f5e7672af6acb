#!/bin/sh
# Runs a command with one OpenCL driver visible, and no other. Each of them computes on the CPU.
# Usage: tools/with_opencl.sh pocl|intel|rusticl COMMAND [ARGUMENT...]
# `tools/install_deps.sh drivers` installs them. $QEXACT_INTEL_OPENCL may name another prefix for
# Intel's runtime than .venv-intel.
set -eu

case ${1:-} in
pocl)
    driver=/etc/OpenCL/vendors/pocl.icd
    ;;
intel)
    libraries=${QEXACT_INTEL_OPENCL:-$(cd "$(dirname "$0")/.." && pwd)/.venv-intel}/lib
    driver=$libraries/libintelocl.so
    export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    ;;
rusticl)
    driver=/etc/OpenCL/vendors/rusticl.icd
    export RUSTICL_ENABLE=llvmpipe LP_CL=1 # Mesa 22 needs the second, and later ones the first
    ;;
*)
    echo "usage: $0 pocl|intel|rusticl COMMAND [ARGUMENT...]" >&2
    exit 2
    ;;
esac
if [ ! -f "$driver" ]; then
    echo "$0: $driver is missing; run tools/install_deps.sh drivers" >&2
    exit 1
fi
export OCL_ICD_VENDORS="$driver"
shift
exec "$@"
