"""The stand-alone kernels, as functions of NumPy arrays. The C headers define what they compute.

Each call checks its arguments and packs its weights anew; prepare() does that once. All take
the options of Model that choose hardware, such as `backend=`, `threads=` and `device=`.
"""

from qexact.kernels._call import Quantized, prepare
from qexact.kernels._gemm import Stage, apply_offsets, gemm, multiplier, output_stage, sums
from qexact.kernels._layers import (
    add,
    average_pool,
    conv2d,
    depthwise_conv2d,
    dequantize,
    fully_connected,
    max_pool,
    mul,
    quantize,
    requantize,
    softmax,
    sub,
)
from qexact.kernels._lstm import Gate, layer_norm, lstm
from qexact.kernels._matmul import matmul

__all__ = [
    "Gate",
    "Quantized",
    "Stage",
    "add",
    "apply_offsets",
    "average_pool",
    "conv2d",
    "depthwise_conv2d",
    "dequantize",
    "fully_connected",
    "gemm",
    "layer_norm",
    "lstm",
    "matmul",
    "max_pool",
    "mul",
    "multiplier",
    "output_stage",
    "prepare",
    "quantize",
    "requantize",
    "softmax",
    "sub",
    "sums",
]
