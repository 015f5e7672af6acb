"""Operators that call subgraphs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cases.draw import ALL_TYPES, Draw
from cases.flatbuffer import Node, Shape, Subgraph, Tensor
from cases.graph import blank, constant, indices, resource, variable
from cases.groups.elementwise.arithmetic import quantize
from cases.groups.linear.convolutions import fully_connected
from cases.pack import Case
from cases.reference import Reference

SHARES = {"loop": 2, "scan": 3, "stateful_blocks": 2}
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


def _dense_like(draw: Draw, x: Tensor) -> Tensor:
    """A dense layer of int8 or float32 values that keeps their shape and quantization."""
    y = fully_connected(draw, x, x.shape[1], x.shape[1])
    if x.dtype == "float32":
        return y
    return _add(draw, "QUANTIZE", [y if y.dtype == "int8" else quantize(draw, y, "int8")], x)


def _plain_layer(draw: Draw, x: Tensor) -> Tensor:
    """Keeps the shape, type and quantization, and is exact."""
    other = constant(draw.values(x.shape, x.dtype), x.quantization)
    if x.dtype == "bool":
        return _add(draw, draw.pick(("LOGICAL_AND", "LOGICAL_OR")), [x, other], x)
    kind = draw.pick(("MAXIMUM", "REVERSE_V2", "ADD", "FULLY_CONNECTED"))
    if kind == "FULLY_CONNECTED" and x.dtype == "int8":
        return _dense_like(draw, x)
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


def _compare(draw: Draw, op: str, a: Tensor, b: Tensor) -> Tensor:
    return draw.graph.add(Node(op, [a, b], [blank("bool", None, a.shape)]))[0]


def _plus(draw: Draw, counter: Tensor, step: int) -> Tensor:
    if draw.chance(0.2):
        return _add(draw, "SUB", [counter, indices(-step, counter.dtype)], counter)
    return _add(draw, "ADD", [counter, indices(step, counter.dtype)], counter)


def _both(draw: Draw, a: Tensor, b: Tensor) -> Tensor:
    return _add(draw, "LOGICAL_AND", [a, b], a)


def _flag(draw: Draw) -> Tensor:
    """A bool that can differ from step to step, except in a subgraph, where it is a constant."""
    first, *later = (draw.values((1,), "bool") for _ in range(draw.graph.steps))
    return draw.graph.input(first, None, later)


def _flag_of(draw: Draw, x: Tensor) -> Tensor:
    """A bool that depends on the values of x."""
    first = draw.graph.add(
        Node(
            "SLICE", [x, indices([0, 0]), indices([1, 1])], [blank(x.dtype, x.quantization, (1, 1))]
        )
    )[0]
    first = _shaped(draw, first, (1,))
    if x.dtype == "bool":
        return first
    wide = _add(draw, "CAST", [first], blank("float32", None, (1,)))
    return _compare(draw, "LESS", wide, constant(np.asarray(np.median(x.values), np.float32)))


def _if(draw: Draw, flag: Tensor, inputs: Sequence[Tensor], *bodies: Body) -> Sequence[Tensor]:
    first, second = (_subgraph(draw, inputs, body) for body in bodies)
    calls = {"thenSubgraphIndex": first, "elseSubgraphIndex": second}
    outputs = [_like(y) for y in first.outputs]
    return draw.graph.add(Node("IF", [flag, *inputs], outputs, calls=calls))


def _while(draw: Draw, inputs: Sequence[Tensor], condition: Body, body: Body) -> Sequence[Tensor]:
    calls = {
        "condSubgraphIndex": _subgraph(draw, inputs, condition),
        "bodySubgraphIndex": _subgraph(draw, inputs, body),
    }
    return draw.graph.add(Node("WHILE", inputs, [_like(x) for x in inputs], calls=calls))


def _branch(draw: Draw, x: Tensor, depth: int) -> Tensor:
    def body(a: Tensor) -> list[Tensor]:
        if draw.chance(0.15):
            return [constant(draw.values(a.shape, a.dtype), a.quantization)]
        return [_layers(draw, a, depth)]

    return _if(draw, _flag(draw) if draw.chance(0.4) else _flag_of(draw, x), [x], body, body)[0]


def _loop(draw: Draw, x: Tensor, depth: int) -> Tensor:
    """Counts up or down, from a constant or an input, and may also stop on its data."""
    step, dtype = draw.pick((1, 1, 2, -1, -3)), draw.pick(("int32", "int32", "int64"))
    start = draw.source(0.7)(np.array(draw.integer(-3, 3), dtype))
    limit = draw.source(0.7)(
        np.array(start.values + step * draw.integer(0, 4) + draw.integer(-1, 1), dtype)
    )
    other = constant(draw.values(x.shape, x.dtype), x.quantization)

    def condition(i: Tensor, end: Tensor, a: Tensor, _: Tensor) -> list[Tensor]:
        low, high = (i, end) if step > 0 else (end, i)
        suffix = draw.pick(("", "", "_EQUAL"))
        if draw.chance(0.5):
            holds = _compare(draw, f"LESS{suffix}", low, high)
        else:
            holds = _compare(draw, f"GREATER{suffix}", high, low)
        return [_both(draw, _flag_of(draw, a), holds) if draw.chance(0.25) else holds]

    def body(i: Tensor, end: Tensor, a: Tensor, b: Tensor) -> list[Tensor]:
        y = _layers(draw, a, depth)
        return [_plus(draw, i, step), end, *draw.pick(((y, b), (y, b), (b, y), (y, a)))]

    return _while(draw, [start, limit, x, other], condition, body)[2]


_CALLERS = (_composite, _branch, _loop)


def composite_case(draw: Draw) -> list[Tensor]:
    return [_composite(draw, _matrix(draw, draw.pick(ALL_TYPES)), 2)]


def branch_case(draw: Draw) -> list[Tensor]:
    draw.graph.steps = 4
    return [_branch(draw, _matrix(draw, draw.pick(ALL_TYPES)), 2)]


def loop_case(draw: Draw) -> list[Tensor]:
    draw.graph.steps = 2
    return [_loop(draw, _matrix(draw, draw.pick(ALL_TYPES)), 2)]


def _shaped(draw: Draw, x: Tensor, shape: Shape) -> Tensor:
    return _add(draw, "RESHAPE", [x, indices(shape)], blank(x.dtype, x.quantization, shape))


def _join(draw: Draw, parts: Sequence[Tensor]) -> Tensor:
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    return _add(
        draw, "CONCATENATION", parts, blank(parts[0].dtype, parts[0].quantization, shape), axis=0
    )


def _with_row(draw: Draw, rows: Tensor, i: Tensor, row: Tensor) -> Tensor:
    """The two ways in which TensorFlow's converter sets an item of a list."""

    def starting_with(first: Tensor, rest: int) -> Tensor:
        return _join(draw, [_shaped(draw, first, (1,)), indices([rest, rest])])

    def part(begin: Tensor, size: Tensor) -> Tensor:
        """The references believe a slice's shape in the file, unless some size there is free."""
        out = _like(rows)
        out.declared = (rows.shape[0] + 1, *rows.shape[1:])
        return draw.graph.add(Node("SLICE", [rows, begin, size], [out]))[0]

    row = _shaped(draw, row, (1, *row.shape))
    if draw.chance(0.3) and rows.dtype in ("int8", "int32", "float32", "bool"):
        return _add(draw, "DYNAMIC_UPDATE_SLICE", [rows, row, starting_with(i, 0)], rows)
    before = part(indices([0, 0, 0]), starting_with(i, -1))
    after = part(starting_with(_plus(draw, i, 1), 0), indices([-1, -1, -1]))
    return _join(draw, [before, row, after])


def scan_case(draw: Draw) -> list[Tensor]:
    """A recurrent layer as converters write it: it reads a row, and writes a row, at each step."""
    draw.graph.exclude("tflm", "it takes every shape from the file")
    dtype = draw.pick(("float32", "float32", "int8", "int8", "int32", "uint8", "bool"))
    length, batch, width = draw.integer(1, 7), draw.integer(1, 3), draw.integer(2, 12)
    x = draw.input((length, batch, width), dtype)
    if draw.chance(0.15):
        x = constant(x.values, x.quantization)
    state = draw.source(0.5)(draw.values((batch, width), dtype), x.quantization)
    rows = constant(draw.values(x.shape, dtype), x.quantization)
    first, last = sorted(draw.integer(0, length - 1) for _ in range(2))
    if draw.chance(0.6):
        first, last = 0, length - 1
    step = draw.pick((1, 1, -1, 2))

    def condition(i: Tensor, _rows: Tensor, h: Tensor, _x: Tensor) -> list[Tensor]:
        op, end = ("LESS", last + 1) if step > 0 else ("GREATER", first - 1)
        holds = _compare(draw, op, i, indices(end))
        return [_both(draw, _flag_of(draw, h), holds) if draw.chance(0.2) else holds]

    def body(i: Tensor, ys: Tensor, h: Tensor, xs: Tensor) -> list[Tensor]:
        row = _add(draw, "GATHER", [ys if draw.chance(0.15) else xs, i], h, axis=0)
        if dtype in ("float32", "int8"):
            row = _dense_like(draw, row)
        h = _add(
            draw, "LOGICAL_OR" if dtype == "bool" else "MINIMUM", [row, _plain_layer(draw, h)], h
        )
        return [_plus(draw, i, step), _with_row(draw, ys, i, h), h, xs]

    start = indices(first if step > 0 else last)
    results = _while(draw, [start, rows, state, x], condition, body)
    return list(results[1:3] if draw.chance(0.7) else results[:3])


def growing_loop_case(draw: Draw) -> list[Tensor]:
    """A value that gets longer at each iteration."""
    draw.graph.exclude("tflm", "it takes every shape from the file")
    x, count = _matrix(draw, draw.pick(ALL_TYPES)), draw.integer(1, 4)

    def body(i: Tensor, rows: Tensor, a: Tensor) -> list[Tensor]:
        y = _layers(draw, a, 1)
        return [_plus(draw, i, 1), _join(draw, [rows, y]), y]

    inputs = [indices(0), _plain_layer(draw, x), x]
    return [
        _while(draw, inputs, lambda i, *_: [_compare(draw, "LESS", i, indices(count))], body)[1]
    ]


def stateful_blocks_case(draw: Draw) -> list[Tensor]:
    """A variable that branches and loops read and assign. The references cannot run those subgraphs
    alone, so their nodes are not added one by one."""
    graph = draw.graph
    graph.steps = 5
    x = draw.input((draw.integer(1, 3), draw.integer(2, 9)), draw.pick(("int8", "float32")))

    def handle() -> Node:
        return Node("VAR_HANDLE", [], [resource()], {"sharedName": "total", "container": ""})

    def assigning(value: Tensor) -> list[Node]:
        name = handle()
        return [name, Node("ASSIGN_VARIABLE", [name.outputs[0], value], [])]

    def accumulating(a: Tensor) -> tuple[list[Node], Tensor]:
        """Adds to the variable, or sets it to a constant, and gives its old value."""
        name, old, new = handle(), _like(x), _like(x)
        nodes = [name, Node("READ_VARIABLE", name.outputs, [old])]
        if draw.chance(0.2):
            return [
                *nodes,
                *assigning(constant(draw.values(x.shape, x.dtype), x.quantization)),
            ], old
        return [
            *nodes,
            Node("ADD", [old, a], [new], {"fusedActivationFunction": 0}),
            *assigning(new),
        ], old

    def branch(assigns: bool) -> Subgraph:
        a = _like(x)
        nodes, y = accumulating(a) if assigns else ([Node("MAXIMUM", [a, a], [_like(x)])], None)
        return Subgraph(nodes, [a], [y or nodes[0].outputs[0]])

    def maybe(flag: Tensor, a: Tensor) -> Node:
        calls = {"thenSubgraphIndex": branch(True), "elseSubgraphIndex": branch(draw.chance(0.3))}
        return Node("IF", [flag, a], [_like(x)], calls=calls)

    def loop(flag: Tensor, a: Tensor) -> Node:
        inputs = [indices(0), flag, a]
        tested, given = ([_like(each) for each in inputs] for _ in range(2))
        test = Node("LESS", [tested[0], indices(draw.integer(0, 3))], [blank("bool", None, ())])
        count = Node(
            "ADD", [given[0], indices(1)], [_like(given[0])], {"fusedActivationFunction": 0}
        )
        inner = maybe(given[1], given[2])
        nodes, y = ([inner], inner.outputs[0]) if draw.chance(0.5) else accumulating(given[2])
        calls = {
            "condSubgraphIndex": Subgraph([test], tested, test.outputs),
            "bodySubgraphIndex": Subgraph([count, *nodes], given, [count.outputs[0], given[1], y]),
        }
        return Node("WHILE", inputs, [_like(each) for each in inputs], calls=calls)

    start = Subgraph(assigning(constant(draw.values(x.shape, x.dtype), x.quantization)))
    graph.add(Node("CALL_ONCE", [], [], calls={"initSubgraphIndex": start}))
    name = graph.add(handle())[0]
    outputs = [graph.add(Node("READ_VARIABLE", [name], [_like(x)]))[0]]
    for _ in range(draw.integer(1, 2)):
        outputs.append(graph.add(draw.pick((maybe, loop))(_flag(draw), x))[-1])
    return [*outputs, graph.add(Node("READ_VARIABLE", [name], [_like(x)]))[0]]


def called_rnn_case(draw: Draw) -> list[Tensor]:
    """A variable tensor in a subgraph, which starts afresh at each call."""
    draw.graph.steps = 3
    batch, units = draw.integer(1, 2), draw.integer(1, 6)
    x = draw.input((batch, draw.integer(1, 5), units), "float32")

    def rnn(a: Tensor) -> Tensor:
        shapes = ((units, units), (units, units), (units,))
        weights = [constant(draw.values(shape, "float32") / np.float32(30)) for shape in shapes]
        inputs = [a, *weights, variable((batch, units), "float32")]
        return _add(draw, "UNIDIRECTIONAL_SEQUENCE_RNN", inputs, a, fusedActivationFunction=0)

    if draw.chance(0.5):
        return list(
            _if(draw, _flag(draw), [x], lambda a: [rnn(a)], lambda a: [_add(draw, "NEG", [a], a)])
        )
    results = _while(
        draw,
        [indices(0), x],
        lambda i, _: [_compare(draw, "LESS", i, indices(3))],
        lambda i, a: [_plus(draw, i, 1), rnn(a)],
    )
    return [results[1]]


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """Each operator in every type."""
    for seed, dtype in enumerate(dict.fromkeys(ALL_TYPES)):
        for caller in _CALLERS:
            draw = Draw(reference, [seed], 100)
            y = caller(draw, _matrix(draw, dtype), 0)
            yield draw.graph.case(f"{caller.__name__[1:]}/{dtype}", [y])
