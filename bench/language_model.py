#!/usr/bin/env python3
"""Times the language model of tools/make_transformer_models.py, and checks its logits.

  speed       prefill and decode beside LiteRT's default runtime, and llama.cpp if it is given
  digest      the SHA-256 of all the logits while tokens are generated, to compare between machines
  perplexity  on the start of the project's licence, beside LiteRT's

Needs the qexact package. All but `digest` need bench/requirements.txt too.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import qexact
from tables import print_header, print_row
from timing import interleave

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "examples"))
from generate import TOKENIZER, Decoder  # noqa: E402

PROMPT = tuple(range(1000, 1040))  # any tokens will do for timing and for the digest
DECODE_POSITION = 256  # tokens in the cache when decoding is timed


def our_decoder(path: Path, args: argparse.Namespace) -> Decoder:
    return Decoder(
        qexact.Model(path, signature="decode", backend=args.backend, threads=args.threads)
    )


def litert_interpreter(path: Path, threads: int) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_path=str(path), num_threads=threads)


def litert_inputs(runner: Any, tokens: Sequence[int], position: int) -> dict[str, Any]:
    inputs = {k: np.zeros(v["shape"], v["dtype"]) for k, v in runner.get_input_details().items()}
    positions = position + np.arange(len(tokens))
    inputs["tokens"][:], inputs["input_pos"][:] = tokens, positions
    inputs["mask"][:] = np.where(
        np.arange(inputs["mask"].shape[-1]) <= positions[:, None], 0, -np.inf
    )
    return inputs


def litert_call(interpreter: Any, kind: str, tokens: int, position: int) -> Callable[[], object]:
    """Only the invocation, without the runner's copies of the cache in and out."""
    name = next(each for each in interpreter.get_signature_list() if kind in each)
    runner = interpreter.get_signature_runner(name)
    runner(**litert_inputs(runner, range(1000, 1000 + tokens), position))
    return lambda: interpreter._interpreter.Invoke(runner._subgraph_index)


def our_call(decoder: Decoder, kind: str, tokens: int, position: int) -> Callable[[], object]:
    def call() -> None:
        decoder.position = position
        decoder.run(kind, range(1000, 1000 + tokens), tokens)

    return call


def llama_rates(path: Path, args: argparse.Namespace, chunk: int) -> tuple[float, float]:
    """Tokens a second. It runs in its own process, just after the others."""

    def rate(*options: str) -> float:
        command = [args.llama_bench, "-m", str(path), "-t", str(args.threads), "-o", "json"]
        rows = json.loads(
            subprocess.run([*command, *options], check=True, capture_output=True).stdout
        )
        return float(max(row["avg_ts"] for row in rows))

    common = ("-r", "3", "-fa", "0,1")
    return (
        rate(*common, "-p", str(chunk), "-n", "0"),
        rate(*common, "-p", "0", "-n", "16", "-d", str(DECODE_POSITION)),
    )


def read_bandwidth(threads: int) -> float:
    """Bytes a second, for threads that each search an array far larger than the caches."""
    from concurrent.futures import ThreadPoolExecutor

    arrays = [np.ones(256 << 20, np.uint8) for _ in range(threads)]
    best = 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(8):
            start = time.perf_counter()
            list(pool.map(np.max, arrays))
            best = max(best, sum(each.nbytes for each in arrays) / (time.perf_counter() - start))
    return best


def speed(args: argparse.Namespace) -> None:
    bandwidth = read_bandwidth(args.threads)
    columns = ("Prefill, tokens/s", "Decode, tokens/s", f"Share of {bandwidth / 1e9:.0f} GB/s")
    print_header("SmolLM2", args.threads, "Runtime", *columns)
    chunk = 0
    for path in args.models:
        decoder = our_decoder(path, args)
        theirs = None if args.alone else litert_interpreter(path, args.threads)
        chunk, rates = decoder.chunk, []
        for job in (("prefill", chunk, 0), ("decode", 1, DECODE_POSITION)):
            calls = [our_call(decoder, *job), *([litert_call(theirs, *job)] if theirs else [])]
            rates.append([job[1] / each.median for each in interleave(calls, args.rounds)])
        read = path.stat().st_size + sum(each.nbytes for each in decoder.cache.values())
        for runtime, prefill, decode in zip(("Qexact", "LiteRT"), *rates, strict=False):
            share = f"{decode * read / bandwidth:.0%}"
            print_row(f"{runtime}, {path.parent.name}", f"{prefill:.0f}", f"{decode:.1f}", share)
    for path in args.gguf:
        prefill, decode = llama_rates(path, args, chunk)
        print_row(f"llama.cpp, {path.stem}", f"{prefill:.0f}", f"{decode:.1f}", "")


def digest(args: argparse.Namespace) -> None:
    for path in args.models:
        decoder, tokens, hasher = our_decoder(path, args), list(PROMPT), hashlib.sha256()
        for count in range(1, args.tokens + 1):
            logits = decoder.feed(tokens)
            hasher.update(logits.tobytes())
            tokens = [int(logits.argmax())]
            if count in (4, args.tokens):  # few enough for an emulator
                print(path.parent.name, args.backend, args.threads, count, hasher.hexdigest()[:16])


def surprise(logits: Any, token: int) -> float:
    values = logits.reshape(-1).astype(np.float64)
    return float(np.log(np.exp(values - values.max()).sum()) + values.max() - values[token])


def perplexity(args: argparse.Namespace) -> None:
    from transformers import AutoTokenizer

    text = " ".join((ROOT / "LICENSE").read_text().split())
    tokens = AutoTokenizer.from_pretrained(TOKENIZER).encode(text)[: args.tokens + 1]
    for path in args.models:
        decoder = our_decoder(path, args)
        runner = litert_interpreter(path, args.threads).get_signature_runner("decode")
        cache: dict[str, Any] = {}
        totals = np.zeros(2)
        for position, (token, following) in enumerate(itertools.pairwise(tokens)):
            cache = runner(**litert_inputs(runner, [token], position) | cache)
            totals += [surprise(x, following) for x in (decoder.feed([token]), cache.pop("logits"))]
        ours, theirs = np.exp(totals / (len(tokens) - 1))
        print(f"{path.parent.name}: Qexact {ours:.3f}, LiteRT {theirs:.3f}, {len(tokens)} tokens")


def main() -> None:
    jobs = {job.__name__: job for job in (speed, digest, perplexity)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL.tflite")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tokens", type=int, default=256)
    parser.add_argument("--alone", action="store_true", help="time Qexact without LiteRT")
    parser.add_argument("--gguf", type=Path, nargs="+", default=[], help="llama.cpp's models")
    parser.add_argument("--llama-bench", default="llama-bench", help="llama.cpp's command")
    args = parser.parse_args()
    jobs[args.job](args)


if __name__ == "__main__":
    main()
