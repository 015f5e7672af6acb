#!/bin/sh
# Links a program with the static library and nothing but libm and threads, and runs it.
# Usage: static_link.sh SOURCE_FOLDER LIBRARY
set -eu
source=$1 library=$2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$source/tests/link/static_link.c" "$work/main.c"
cp "$library" "$work"
ln -s "$source/include" "$work/include"
cd "$work"

cc main.c -I include libqexact.a -lm -lpthread
digits=$source/examples/digits
./a.out "$digits/model.tflite" "$digits/case0/input_0.npy" "$digits/case0/output_0.npy"
