"""Inputs for a model: a picture, smooth noise, or uniform noise. The same seed gives the same."""

from __future__ import annotations

import importlib.resources
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from cases.flatbuffer import Array, Shape
from cases.metadata import operator_name
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

FREE_SIZES = {1: 40, 2: 56}  # the height and width for a model that takes images of any size
CROPS = {"face": (130, 25, 320, 215), "eye": (184, 82, 224, 122)}  # of the astronaut
DTYPES = {
    schema.TensorType.FLOAT32: "float32",
    schema.TensorType.INT8: "int8",
    schema.TensorType.UINT8: "uint8",
    schema.TensorType.INT16: "int16",
}


@dataclass(frozen=True)
class InputSpec:
    """An input's shape and type, its useful range, and its value for real zero."""

    shape: Shape
    dtype: str
    low: float
    high: float
    zero: float

    def from_unit(self, unit: Array) -> Array:
        """Maps values in [0, 1] onto this input's range and type."""
        values = self.low + np.clip(unit, 0.0, 1.0) * (self.high - self.low)
        if self.dtype != "float32":
            values = np.rint(values)
        return np.ascontiguousarray(values.reshape(self.shape), dtype=self.dtype)


def _float_range(model: Any, index: int) -> tuple[float, float]:
    """The range of the QUANTIZE that reads a float input; [-1, 1] if none does."""
    graph = model.subgraphs[0]
    for operator in graph.operators:
        if operator_name(schema, model, operator) == "QUANTIZE" and operator.inputs[0] == index:
            target = graph.tensors[operator.outputs[0]]
            limits = np.iinfo(DTYPES[target.type])
            scale, zero = float(target.quantization.scale[0]), int(target.quantization.zeroPoint[0])
            return (limits.min - zero) * scale, (limits.max - zero) * scale
    return -1.0, 1.0


def input_spec(model: Any, index: int) -> InputSpec:
    tensor = model.subgraphs[0].tensors[index]
    sizes = [int(size) for size in tensor.shape]
    if tensor.shapeSignature is not None and len(sizes) == 4:
        for axis, size in FREE_SIZES.items():
            if tensor.shapeSignature[axis] == -1:
                sizes[axis] = size
    dtype = DTYPES[tensor.type]
    if dtype == "float32":
        return InputSpec(tuple(sizes), dtype, *_float_range(model, index), 0.0)
    zeros = tensor.quantization.zeroPoint if tensor.quantization else None
    zero = 0 if zeros is None or len(zeros) == 0 else int(zeros[0])
    return InputSpec(tuple(sizes), dtype, np.iinfo(dtype).min, np.iinfo(dtype).max, zero)


def _picture(recipe: str) -> Any:
    """A photograph that comes with scikit-image, or a drawn digit 7."""
    if recipe == "digit":
        image = Image.new("L", (280, 280))
        ImageDraw.Draw(image).line([(70, 75), (200, 75), (125, 235)], fill=255, width=28)
        return image
    name = recipe.removeprefix("photo:")
    folder = importlib.resources.files("skimage") / "data"
    if name in CROPS:
        return Image.open(str(folder / "astronaut.png")).crop(CROPS[name])
    return Image.open(str(folder / f"{name}.png"))


def _image(spec: InputSpec, recipe: str) -> Array:
    """The picture, resized for an NHWC, NCHW or NHW input."""
    sizes = spec.shape[1:] if len(spec.shape) == 4 else (*spec.shape[1:], 1)
    planar = sizes[2] not in (1, 3)
    height, width, channels = (*sizes[1:], sizes[0]) if planar else sizes
    image = _picture(recipe).convert("RGB" if channels == 3 else "L")
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(resized).reshape(height, width, channels) / 255.0
    return spec.from_unit(pixels.transpose(2, 0, 1) if planar else pixels)


def _signal(spec: InputSpec, rng: np.random.Generator) -> Array:
    """Smooth noise around real zero, or inside the range if that lies to one side of it."""
    noise = gaussian_filter(rng.standard_normal(spec.shape), sigma=1.0)
    if noise.size > 1:
        noise /= noise.std()
    centre = (spec.zero - spec.low) / (spec.high - spec.low)
    if not 0.1 < centre < 0.9:
        centre = rng.uniform(0.2, 0.6)
    return spec.from_unit(centre + rng.uniform(0.04, 0.16) * noise)


def make_inputs(specs: Sequence[InputSpec], recipe: str, seed: Sequence[int]) -> list[Array]:
    """The recipe is `uniform`, `signal`, or for the first input `digit` or `photo:NAME`."""
    rng = np.random.default_rng(seed)
    if recipe == "uniform":
        return [spec.from_unit(rng.random(spec.shape)) for spec in specs]
    return [
        _image(spec, recipe) if i == 0 and recipe != "signal" else _signal(spec, rng)
        for i, spec in enumerate(specs)
    ]
