#!/bin/sh
# Runs tools/conformance.py, or exits with 77 (skipped) if the models or the back end are missing.
# Usage: conformance.sh PYTHON QEXACT MODELS BACKEND [OPTION...]
set -eu
python=$1 qexact=$2 models=$3 backend=$4
shift 4

if [ ! -f "$models/manifest.tsv" ]; then
    echo "skipped: there are no models in $models; docs/testing.md says how to get them"
    exit 77
fi
backends=$("$qexact" backends)
if [ "$backend" != auto ] && ! echo "$backends" | grep -q "^$backend "; then
    echo "skipped: this machine cannot run the $backend back end"
    exit 77
fi

# The script splits --qexact into words, so the path carries its own quotes.
exec "$python" "$(dirname "$0")/../../tools/conformance.py" \
    --qexact "\"$qexact\"" --models "$models" --backend "$backend" "$@"
