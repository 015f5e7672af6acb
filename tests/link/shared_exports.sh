#!/bin/sh
# Checks that the shared library exports the functions that the public headers declare, and no more.
# Usage: shared_exports.sh SOURCE_FOLDER LIBRARY NM
set -eu
source=$1 library=$2 nm=$3
export LC_ALL=C

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A declaration starts a line. Those without QX_API count too: they are what a caller would miss.
grep -hvE '^(static|typedef)' "$source"/include/qexact/*.h |
    sed -nE 's/^([A-Za-z][^(]*[ *])?(qx_[a-z0-9_]+)\(.*/\2/p' | sort >"$work/declared"

# Some linkers export these markers of their own.
"$nm" -D --defined-only "$library" | awk '{ print $NF }' |
    grep -vxE '_init|_fini|_edata|_end|__bss_start|__(start|stop)_(asan_globals|__sancov_[a-z]+)' |
    sort >"$work/exported"

comm -23 "$work/declared" "$work/exported" | sed 's/$/ is declared but not exported/'
comm -13 "$work/declared" "$work/exported" | sed 's/$/ is exported but not declared/'
grep -qx qx_version "$work/declared"
cmp -s "$work/declared" "$work/exported"
echo "$(wc -l <"$work/exported") functions are declared and exported"
