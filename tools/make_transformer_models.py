#!/usr/bin/env python3
"""Download PyTorch models by name, convert them with litert-torch, and quantize them.

    pip install -r tools/transformer_requirements.txt
    tools/make_transformer_models.py DIR [NETWORK...] [--recipes RECIPE...]

Each is written as DIR/NETWORK_RECIPE/model.tflite. All but the language model, which
examples/generate.py runs, also get inputs in case0/."""

from __future__ import annotations

import argparse
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import litert_torch
import numpy as np
import timm
import torch
import transformers
from ai_edge_quantizer import quantizer, recipe
from litert_torch.generative.export_hf.export import export

# Each is a function of ai_edge_quantizer.recipe.
RECIPES = {
    "dynamic_int8": "dynamic_wi8_afp32",
    "dynamic_int4": "dynamic_wi4_afp32",
    "blockwise_int4": "dynamic_wi4b32_afp32",
    "weightonly_int8": "weight_only_wi8_afp32",
    "weightonly_int4": "weight_only_wi4_afp32",
}
TOKENS = 128
CACHE_TOKENS = 1024
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (Path(__file__).resolve().parents[1] / "LICENSE").read_text()

Inputs = tuple[torch.Tensor, ...]


class Wrapped(torch.nn.Module):  # type: ignore[misc]
    """A network whose inputs and output are plain tensors."""

    def __init__(self, network: Any, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(self.network, *inputs)


def tokens_for(name: str) -> torch.Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer(" ".join(TEXT.split()), truncation=True, max_length=TOKENS)["input_ids"]
    return torch.tensor([ids], dtype=torch.int32)


def minilm() -> tuple[Wrapped, Inputs]:
    def embed(network: Any, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        hidden = network(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((hidden * mask.unsqueeze(-1)).sum(1))

    name = "sentence-transformers/all-MiniLM-L6-v2"
    ids = tokens_for(name)
    return Wrapped(transformers.AutoModel.from_pretrained(name), embed), (ids, torch.ones_like(ids))


def whisper_encoder() -> tuple[Wrapped, Inputs]:
    name = "openai/whisper-tiny"
    seconds = np.arange(30 * 16000) / 16000
    sound = np.sin(2 * np.pi * 220 * seconds * (1 + seconds / 8)) * np.sin(3 * seconds) ** 2
    extract = transformers.AutoFeatureExtractor.from_pretrained(name)
    features = extract(sound, sampling_rate=16000, return_tensors="pt").input_features
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    return Wrapped(encoder, lambda network, x: network(x).last_hidden_state), (features,)


def distilgpt2() -> tuple[Wrapped, Inputs]:
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    logits = Wrapped(model, lambda network, ids: network(ids, use_cache=False).logits)
    return logits, (tokens_for(name),)


def resnet18() -> tuple[Wrapped, Inputs]:
    """Its image is smooth noise, with channels last."""
    coarse = torch.randn(1, 3, 28, 28, generator=torch.Generator().manual_seed(0))
    image = torch.nn.functional.interpolate(coarse, size=224, mode="bicubic").permute(0, 2, 3, 1)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return Wrapped(model, lambda network, x: network(x.permute(0, 3, 1, 2))), (image.contiguous(),)


def convert(make: Callable[[], tuple[Wrapped, Inputs]], folder: Path) -> None:
    network, inputs = make()
    litert_torch.convert(network.eval(), inputs).export(str(folder / "model.tflite"))
    (folder / "case0").mkdir(exist_ok=True)
    for i, values in enumerate(inputs):
        np.save(folder / "case0" / f"input_{i}.npy", values.numpy())


def export_language_model(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        export(
            LANGUAGE_MODEL,
            scratch,
            prefill_lengths=[TOKENS],
            cache_length=CACHE_TOKENS,
            quantization_recipe="",
            bundle_litert_lm=False,
            keep_temporary_files=True,
        )
        (model,) = Path(scratch).rglob("model.tflite")
        model.replace(folder / "model.tflite")


NETWORKS: dict[str, Callable[[Path], None]] = {
    **{
        make.__name__: functools.partial(convert, make)
        for make in (minilm, whisper_encoder, distilgpt2, resnet18)
    },
    "smollm2": export_language_model,
}


def quantize(source: Path, recipe_name: str, folder: Path) -> None:
    job = quantizer.Quantizer(str(source / "model.tflite"))
    job.load_quantization_recipe(getattr(recipe, recipe_name)())
    folder.mkdir(exist_ok=True)
    (folder / "model.tflite").write_bytes(job.quantize().quantized_model)
    if (source / "case0").exists():
        shutil.copytree(source / "case0", folder / "case0", dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("names", nargs="*", metavar="NETWORK", help=", ".join(NETWORKS))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    args = parser.parse_args()
    if unknown := set(args.names) - set(NETWORKS):
        parser.error(f"no such network: {', '.join(unknown)}")
    for name in args.names or NETWORKS:
        source = args.folder / f"{name}_float32"
        source.mkdir(parents=True, exist_ok=True)
        if not (source / "model.tflite").exists():
            NETWORKS[name](source)
        for short_name in args.recipes:
            quantize(source, RECIPES[short_name], args.folder / f"{name}_{short_name}")
            print(f"wrote {name}_{short_name}", flush=True)


if __name__ == "__main__":
    main()
