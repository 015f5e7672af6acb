#!/usr/bin/env python3
"""Get the public models by address and checksum, and make the reference's answers for them.

Run it as `tools/references.sh fetch`, which installs what it needs. tests/data/public_models.tsv
lists the models, with their licences. A model that is already in the folder is not downloaded
again. The tests see the folder once every model is there: manifest.tsv is written last.
"""

from __future__ import annotations

import argparse
import sys
import urllib.parse
from pathlib import Path

from cases.reference import Reference, RefusedError
from conformance import DEFAULT_MODELS, read_table
from public.answers import write_cases
from public.download import DownloadError, download

LIST = Path(__file__).resolve().parents[1] / "tests" / "data" / "public_models.tsv"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--folder", type=Path, default=DEFAULT_MODELS, help="default: %(default)s")
    parser.add_argument(
        "--server",
        default="https://github.com",
        help="a model is at SERVER/REPO/raw/COMMIT/PATH; default: %(default)s",
    )
    args = parser.parse_args()

    reference, models, failed = Reference(seconds=300), read_table(LIST), 0
    for model in models:
        folder = args.folder / model["name"]
        place = urllib.parse.quote(f"{model['repo']}/raw/{model['commit']}/{model['path']}")
        url = f"{args.server.rstrip('/')}/{place}"
        try:
            download(url, int(model["bytes"]), model["sha256"], folder / "model.tflite")
            if model["input"] != "none":  # which marks a model that must be refused
                write_cases(reference, folder, model["input"])
        except (DownloadError, RefusedError, OSError) as error:
            print(f"FAIL {model['name']}: {error}", file=sys.stderr)
            failed += 1
        else:
            print(f"ok   {model['name']}", flush=True)
    if failed:
        print(f"{failed} of {len(models)} models failed; the others are kept", file=sys.stderr)
        return 1

    core = [model["name"] for model in models if model["core"] == "yes"]
    (args.folder / "core.txt").write_text("\n".join(core) + "\n")
    (args.folder / "manifest.tsv").write_bytes(LIST.read_bytes())
    print(f"{len(models)} models and their answers are in {args.folder}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
