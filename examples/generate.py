#!/usr/bin/env python3
"""Streams a small language model's answer to a prompt.

    python examples/generate.py MODEL.tflite "Why is the sky blue?"

The model is SmolLM2-135M-Instruct as tools/make_transformer_models.py exports it; docs/
transformers.md has the steps. It always takes the likeliest token, so the text is the same on every
machine. Needs the `transformers` package, which downloads the tokenizer.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import qexact

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
Arrays = dict[str, npt.NDArray[Any]]


class Decoder:
    """A model's two signatures, which share its weights, and the KV cache that both update."""

    def __init__(self, model: qexact.Model) -> None:
        """`model` is the signature "decode"."""
        self.models = {
            "decode": model,
            "prefill": model.signature(next(x for x in model.signatures if "prefill" in x)),
        }
        self.inputs, self.outputs = {}, {}  # by signature: names, with their tensors in order
        for name, signature in model.signatures.items():
            if each := self.models.get(kind := name.split("_")[0]):
                self.inputs[kind] = _named(each.inputs, signature.inputs)
                self.outputs[kind] = _named(each.outputs, signature.outputs)
        self.chunk, self.capacity = self.inputs["prefill"]["mask"].shape[-2:]
        self.cache: Arrays = {
            name: np.zeros(x.shape, x.dtype)
            for name, x in self.inputs["decode"].items()
            if name.startswith("kv_cache")
        }
        self.position = 0

    def feed(self, tokens: Sequence[int]) -> npt.NDArray[np.float32]:
        """Appends tokens, and gives the logits of the one that is to follow."""
        if self.position + len(tokens) > self.capacity:
            raise ValueError(f"the model's cache holds only {self.capacity} tokens")
        done = 0
        while done < len(tokens) - 1 and self.position + self.chunk <= self.capacity:
            some = tokens[done : min(done + self.chunk, len(tokens) - 1)]
            self.run("prefill", some, self.chunk)
            done += len(some)
        for token in tokens[done:]:
            logits = self.run("decode", [token], 1)["logits"]
        return logits.reshape(-1)

    def run(self, kind: str, tokens: Sequence[int], width: int) -> Arrays:
        """Pads the tokens to `width`. Later ones overwrite what the padding leaves in the cache."""
        positions = np.arange(self.position, self.position + width, dtype=np.int32)
        mask = np.where(np.arange(self.capacity) <= positions[:, None], 0, -np.inf)
        inputs = self.cache | {
            "tokens": np.array([[*tokens] + [0] * (width - len(tokens))], np.int32),
            "input_pos": positions,
            "mask": mask.astype(np.float32)[None, None],
        }

        # An output that is given its input's array is updated in place.
        outputs = {
            name: self.cache[name] if name in self.cache else np.empty(y.shape, y.dtype)
            for name, y in self.outputs[kind].items()
        }
        self.models[kind].run(
            *(inputs[name] for name in self.inputs[kind]), out=[*outputs.values()]
        )
        self.position += len(tokens)
        return outputs


def _named(
    tensors: Sequence[qexact.TensorInfo], indices: dict[str, int]
) -> dict[str, qexact.TensorInfo]:
    names = {index: name for name, index in indices.items()}
    return {names[each.index]: each for each in tensors}


def generate(decoder: Decoder, prompt: Sequence[int], most: int) -> Iterator[int]:
    tokens = prompt
    for _ in range(min(most, max(decoder.capacity - len(prompt), 1))):
        tokens = [int(decoder.feed(tokens).argmax())]
        yield tokens[0]


def main() -> None:
    from transformers import AutoTokenizer, TextStreamer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("prompt")
    parser.add_argument("--tokenizer", default=TOKENIZER, help="its name or folder")
    parser.add_argument("--tokens", type=int, default=256, help="the most to generate")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer)
    model = qexact.Model(
        options.model, signature="decode", backend=options.backend, threads=options.threads
    )
    chat = [{"role": "user", "content": options.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    printer = TextStreamer(tokenizer)  # a character may take several tokens
    for token in generate(Decoder(model), prompt, options.tokens):
        if token == tokenizer.eos_token_id:
            break
        printer.put(np.array([token]))
    printer.end()


if __name__ == "__main__":
    main()
