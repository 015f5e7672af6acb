#!/bin/sh
# Links a program with the static library and nothing but libm and threads, and runs it.
# Usage: static_link.sh SOURCE_FOLDER LIBRARY [REASON_TO_SKIP]
set -eu
source=$1 library=$2
if [ -n "${3:-}" ]; then
    echo "skipped: $3"
    exit 77
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$source/tests/static_link.c" "$work/main.c"
cp "$library" "$work"
ln -s "$source/include" "$work/include"
cd "$work"

cc main.c -I include libqexact.a -lm -lpthread
digits=$source/examples/digits
./a.out "$digits/model.tflite" "$digits/case0/input_0.npy" "$digits/case0/output_0.npy"
