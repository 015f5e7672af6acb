"""Operators that call subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import Node, Subgraph, Tensor
from cases.graph import blank, constant, indices
from cases.groups.elementwise.arithmetic import quantize
from cases.groups.linear.convolutions import fully_connected
from cases.pack import Case
from cases.reference import Reference

STORED = {"count": 90, "elements": 400}

Body = Callable[..., Sequence[Tensor]]


def _like(x: Tensor) -> Tensor:
    return blank(x.dtype, x.quantization, x.shape)


def _add(draw: Draw, op: str, inputs: Sequence[Tensor], like: Tensor, **options: int) -> Tensor:
    """The output has its shape in the file, which the references need in subgraphs."""
    return draw.graph.add(Node(op, inputs, [_like(like)], options))[0]


def _subgraph(draw: Draw, arguments: Sequence[Tensor], body: Body) -> Subgraph:
    """`body` gets an input for each argument, adds nodes to draw.graph, and gives the results."""
    caller = draw.graph
    inner, parameters = caller.inner(arguments)
    draw.graph = inner
    try:
        results = body(*parameters)
    finally:
        draw.graph = caller
    return caller.subgraph(inner, results)


def _matrix(draw: Draw, dtype: str) -> Tensor:
    return draw.input((draw.integer(1, 3), draw.integer(2, 20)), dtype)


def _plain_layer(draw: Draw, x: Tensor) -> Tensor:
    """Keeps the shape, type and quantization, and is exact."""
    other = constant(draw.values(x.shape, x.dtype), x.quantization)
    if x.dtype == "bool":
        return _add(draw, draw.pick(("LOGICAL_AND", "LOGICAL_OR")), [x, other], x)
    kind = draw.pick(("MAXIMUM", "REVERSE_V2", "ADD", "FULLY_CONNECTED"))
    if kind == "FULLY_CONNECTED" and x.dtype == "int8":
        y = fully_connected(draw, x, x.shape[1], x.shape[1])
        return _add(draw, "QUANTIZE", [y if y.dtype == "int8" else quantize(draw, y, "int8")], x)
    if kind == "ADD" and x.dtype in ("int8", "uint8", "float32"):
        return _add(draw, "ADD", [x, other], x, fusedActivationFunction=0)
    if kind == "MAXIMUM":
        return _add(draw, "MAXIMUM", [x, other], x)
    return _add(draw, "REVERSE_V2", [x, indices([draw.integer(0, 1)])], x)


def _layers(draw: Draw, x: Tensor, depth: int) -> Tensor:
    """A few such layers, some of which may call subgraphs `depth` deep."""
    for _ in range(draw.integer(1, 2)):
        nests = depth and draw.chance(0.5)
        x = draw.pick(_CALLERS)(draw, x, depth - 1) if nests else _plain_layer(draw, x)
    return x


def _composite(draw: Draw, x: Tensor, depth: int) -> Tensor:
    """Its decomposition may be called twice, and may pass an input straight through."""
    other = constant(draw.values(x.shape, x.dtype), x.quantization)
    swaps = draw.chance(0.3)
    called = _subgraph(
        draw, [x, other], lambda a, b: [_layers(draw, a, depth), b][:: -1 if swaps else 1]
    )
    options = {"name": "test.layers", "compositeAttributes": [0, 0, 1]}
    pair: Sequence[Tensor] = [x, other]
    for _ in range(draw.integer(1, 2)):
        calls = {"decompositionSubgraphIndex": called}
        node = Node("STABLEHLO_COMPOSITE", pair, [_like(x), _like(x)], options, calls=calls)
        pair = draw.graph.add(node)[:: -1 if swaps else 1]
    return pair[0]


_CALLERS = (_composite,)


def composite_case(draw: Draw) -> list[Tensor]:
    return [_composite(draw, _matrix(draw, draw.pick(ALL_TYPES)), 2)]


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """Each operator in every type."""
    for seed, dtype in enumerate(dict.fromkeys(ALL_TYPES)):
        for caller in _CALLERS:
            draw = Draw(reference, [seed], 100)
            y = caller(draw, _matrix(draw, dtype), 0)
            yield draw.graph.case(f"{caller.__name__[1:]}/{dtype}", [y])
