"""PyTorch's work on the same GPU. Each peer replays a CUDA graph and waits for it."""

from __future__ import annotations

from collections.abc import Callable

import torch
import torchvision
from timing import Call


def describe() -> str:
    return f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}"


def _captured(work: Callable[[], object], times: int) -> Call:
    graph = torch.cuda.CUDAGraph()
    with torch.inference_mode():
        for _ in range(3):  # lets the libraries choose their kernels
            work()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            for _ in range(times):
                work()

    def replay() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return work  # which keeps alive the tensors that the graph reads

    return replay


def copy(traffic: int, times: int) -> Call:
    """A copy on the device that reads and writes `traffic` bytes in all."""
    source = torch.randint(256, (traffic // 2,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return _captured(lambda: target.copy_(source), times)


def model(name: str, batch: int) -> Call:
    """A torchvision classifier in fp16, channels last, with cuDNN's kernels chosen by timing."""
    torch.backends.cudnn.benchmark = True
    layout = {"device": "cuda", "dtype": torch.half, "memory_format": torch.channels_last}
    network = torchvision.models.get_model(name).eval().to(**layout)
    images = torch.randn(batch, 3, 224, 224).to(**layout)
    return _captured(lambda: network(images), 1)
