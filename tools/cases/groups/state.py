"""Operators with state. Each case runs several steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cases.draw import ALL_TYPES, Draw, saturate
from cases.flatbuffer import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SIGN_BIT,
    TANH,
    Node,
    Quantization,
    Shape,
    Subgraph,
    Tensor,
)
from cases.graph import blank, constant, indices, resource, variable
from cases.pack import Case
from cases.reference import Reference

SHARES = {"lstm": 5, "lstm_float": 2, "svdf": 3, "rnn": 2}
STORED = {"count": 130, "elements": 400}

RECTIFIERS = (RELU, RELU6, RELU_N1_TO_1)
ACTIVATIONS = (TANH, TANH, *RECTIFIERS, NONE)
SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def _begin(draw: Draw) -> tuple[int, int]:
    """Chooses the steps, and gives a batch and the most that a matrix may have on a side."""
    draw.graph.steps = draw.integer(2, 4)
    return draw.pick((1, 1, 2, 3, 5)), max(2, math.isqrt(draw.budget))


def _weights(draw: Draw, shape: Shape, dtype: str, most: float) -> Tensor:
    """Symmetric integers, or float32, that stand for real values up to about `most`."""
    if dtype == "float32":
        return constant(np.asarray(draw.rng.uniform(-most, most, shape), np.float32))
    top = 32767 if dtype == "int16" else 127
    values = np.maximum(draw.values(shape, "int16" if dtype == "int16" else "int8"), -top)
    scale = draw.snap(most / top * draw.log_uniform(0.5, 2))
    return constant(np.asarray(values.view(dtype)), Quantization.of(scale))


def _bias(draw: Draw, size: int, dtype: str, scale: float) -> Tensor:
    return constant(saturate(draw.rng.normal(0, 1 / scale, size), dtype), Quantization.of(scale))


def _float_input(draw: Draw, shape: Shape) -> Tensor:
    first, *later = (draw.values(shape, "float32") / 10 for _ in range(draw.graph.steps))
    return draw.graph.input(first, None, later)


def _float_weight_type(draw: Draw) -> str:
    return draw.pick(("float32", "float32", "int8", "int8", "uint8"))


def _allow_for_last_bits(draw: Draw, weight_type: str) -> None:
    """For tanh and the logistic function. Hybrids quantize their state, so a last bit can grow."""
    draw.graph.inexact(1e-4 if weight_type == "float32" else 0.02)


class _Lstm:
    """The choices that every form of the full LSTM has."""

    def __init__(self, draw: Draw, *, plain: bool) -> None:
        self.draw = draw
        self.batch, most = _begin(draw)
        self.inputs, self.cells = draw.channels(most), draw.channels(most)
        self.coupled, self.peephole, self.projection, self.norm = (
            not plain and draw.chance(0.4) for _ in range(4)
        )
        self.outputs = draw.channels(most) if self.projection else self.cells
        self.op = SEQUENCE_LSTM if plain or draw.chance(0.6) else "LSTM"
        self.options: dict[str, Any] = {
            "fusedActivationFunction": TANH,
            "cellClip": draw.pick((0.0, 10.0, draw.log_uniform(1e-5, 4))),
            "projClip": draw.pick((0.0, draw.log_uniform(0.01, 4))),
        }
        self.rows: Shape = (self.batch,)
        if self.op == SEQUENCE_LSTM:
            steps, time_major = draw.size(9), draw.chance(0.5)
            self.rows = (steps, self.batch) if time_major else (self.batch, steps)
            self.options["timeMajor"] = time_major
        if self.coupled or self.peephole or self.projection or self.norm:
            draw.graph.exclude("tflm", "it has only the plain cell")

    def gates(self, make: Callable[[], Tensor], *, present: bool = True) -> list[Tensor | None]:
        return [make() if present and (g or not self.coupled) else None for g in range(4)]

    def matrices(self, depth: int, dtype: str, most: float) -> list[Tensor | None]:
        shape = (self.cells, depth)
        return self.gates(lambda: _weights(self.draw, shape, dtype, most / math.sqrt(depth)))

    def vectors(self, dtype: str, *, present: bool) -> list[Tensor | None]:
        return self.gates(lambda: _weights(self.draw, (self.cells,), dtype, 1), present=present)

    def add(self, inputs: list[Tensor | None], intermediates: list[Tensor]) -> list[Tensor]:
        state = inputs[18]
        assert state
        out = blank(state.dtype, state.quantization, (*self.rows, self.outputs))
        if not self.norm and self.op == "LSTM" and state.dtype == "float32":
            inputs = inputs[: self.draw.pick((20, 24))]
        return list(self.draw.graph.add(Node(self.op, inputs, [out], self.options, intermediates)))


def lstm_case(draw: Draw) -> list[Tensor]:
    cell = _Lstm(draw, plain=draw.chance(0.5))
    plain = cell.op == SEQUENCE_LSTM and not (
        cell.coupled or cell.peephole or cell.projection or cell.norm
    )
    dtype = "int16" if plain and draw.chance(0.25) else "int8"
    if cell.peephole:
        cell.outputs = min(cell.outputs, cell.cells)
    x = draw.input((*cell.rows, cell.inputs), dtype)
    if cell.op == SEQUENCE_LSTM and dtype == "int8" and draw.chance(0.1):
        time = 0 if cell.options["timeMajor"] else 1
        x.declared = tuple(1 if i == time else size for i, size in enumerate(x.shape))
    top = 128 if dtype == "int8" else 32768
    state = Quantization.of(draw.scale(0.5 / top, 2 / top), draw.zero_point(dtype))
    hidden = Quantization.of(draw.scale(0.004, 0.02), draw.zero_point("int8"))
    if not cell.projection and draw.chance(0.7):
        hidden = state
    gain = draw.log_uniform(1, 30)
    from_input = cell.matrices(cell.inputs, "int8", gain / (x.scale * top))
    from_state = cell.matrices(cell.outputs, "int8", gain)
    peepholes = cell.vectors("int16", present=cell.peephole)
    norms = cell.vectors("int16", present=cell.norm)
    bias_type = "int32" if dtype == "int8" else "int64"
    biases = [
        w and _bias(draw, cell.cells, bias_type, n.scale / 1024 if n else w.scale * x.scale)
        for w, n in zip(from_input, norms, strict=True)
    ]
    projection: list[Tensor | None] = [None, None]
    if cell.projection:
        weights = _weights(draw, (cell.outputs, cell.cells), "int8", 2 / math.sqrt(cell.cells))
        bias = _bias(draw, cell.outputs, "int32", 4 * weights.scale * hidden.scales[0])
        projection = [weights, bias if draw.chance(0.6) else None]
    states = [
        variable((cell.batch, cell.outputs), dtype, state),
        variable((cell.batch, cell.cells), "int16", Quantization.of(2.0 ** draw.integer(-15, -9))),
    ]
    intermediates = [
        blank("int16", Quantization.of(draw.scale(gain / 32768, gain / 1024)), (0,))
        for _ in range(4)
    ] + [blank("int8", hidden, (0,))]
    if plain and not x.declared and (dtype == "int16" or draw.chance(0.1)):
        intermediates = []
    del peepholes[2]
    inputs = [x, *from_input, *from_state, *peepholes, *biases, *projection, *states, *norms]
    return cell.add(inputs, intermediates)


def lstm_float_case(draw: Draw) -> list[Tensor]:
    cell = _Lstm(draw, plain=draw.chance(0.3))
    dtype = _float_weight_type(draw)
    # A gate with a large bias is exactly 1, which leaves only the cell's linear parts. With float32
    # weights the references leave those to Eigen, whose order of additions we do not follow.
    linear = dtype != "float32" and draw.chance(0.5)
    if not linear:
        _allow_for_last_bits(draw, dtype)
    if dtype == "float32":  # with more outputs than cells, the references may crash
        cell.outputs = min(cell.outputs, cell.cells)
    cell.coupled &= not linear  # its input gate would be 0
    cell.norm = cell.norm and cell.cells > 3  # the deviation of fewer values is ill-conditioned
    activations = RECTIFIERS if linear else (TANH, TANH, TANH, *RECTIFIERS)  # NONE is a Rule
    cell.options["fusedActivationFunction"] = draw.pick(activations)
    cell.options["asymmetricQuantizeInputs"] = draw.chance(0.5)
    if dtype != "float32" or cell.options["fusedActivationFunction"] != TANH:
        draw.graph.exclude("tflm", "it has only the plain cell")
    x = _float_input(draw, (*cell.rows, cell.inputs))
    from_state = cell.matrices(cell.outputs, dtype, 1)
    if cell.op == SEQUENCE_LSTM and dtype == "float32" and not cell.projection and draw.chance(0.3):
        from_state = cell.vectors(dtype, present=True)
        cell.options["diagonalRecurrentTensors"] = True
        draw.graph.exclude("tflm", "it has only the plain cell")
    peepholes = cell.vectors(dtype, present=cell.peephole)
    del peepholes[2]
    projection: list[Tensor | None] = [None, None]
    if cell.projection:
        projection[0] = _weights(draw, (cell.outputs, cell.cells), dtype, 1 / math.sqrt(cell.cells))
        projection[1] = _weights(draw, (cell.outputs,), "float32", 1) if draw.chance(0.6) else None
    inputs = [x, *cell.matrices(cell.inputs, dtype, 2), *from_state, *peepholes]
    biases = cell.vectors("float32", present=True)
    for gate in (0, 1, 3) if linear else ():
        biases[gate] = biases[gate] and constant(np.full(cell.cells, 1e6, np.float32))
    inputs += [*biases, *projection]
    inputs += [variable((cell.batch, size), "float32") for size in (cell.outputs, cell.cells)]
    return cell.add(inputs + cell.vectors("float32", present=cell.norm), [])


def lstm_basic_case(draw: Draw) -> list[Tensor]:
    batch, most = _begin(draw)
    inputs, cells = draw.channels(most), draw.channels(most)
    depth, real = inputs + cells, draw.chance(0.3)
    byte, short = ("float32", "float32") if real else ("uint8", "int16")
    unit, wide, sums = (
        None if real else Quantization.of(*q) for q in ((2.0**-7, 128), (2.0**-11,), (2.0**-12,))
    )

    def fed(size: int, dtype: str, quantization: Quantization | None) -> Tensor:
        tensor = _float_input(draw, (batch, size)) if real else draw.input((batch, size), dtype)
        tensor.quantization = quantization
        return tensor

    x = fed(inputs, byte, unit)
    if draw.chance(0.5):
        h, c = fed(cells, byte, unit), fed(cells, short, wide)
    else:
        h, c = variable((batch, cells), byte, unit), variable((batch, cells), short, wide)
    if real:
        _allow_for_last_bits(draw, byte)
        weights = _weights(draw, (4 * cells, depth), byte, 2 / math.sqrt(depth))
        bias = _weights(draw, (4 * cells,), byte, 1)
    else:
        scale = draw.scale(0.01, 0.3) / math.sqrt(depth)
        quantization = Quantization.of(scale, draw.zero_point(byte))
        weights = constant(draw.values((4 * cells, depth), byte), quantization)
        bias = _bias(draw, 4 * cells, "int32", scale / 128)
    outputs = [blank(byte, unit), blank(short, wide), blank(byte, unit), blank(short, sums)]
    options = {"fusedActivationFunction": TANH, "kernelType": 1}
    return list(draw.graph.add(Node("LSTM", [x, h, weights, bias, c], outputs, options, version=2)))


def svdf_case(draw: Draw) -> list[Tensor]:
    batch, most = _begin(draw)
    draw.graph.steps = draw.integer(2, 6)
    rank, units, depth = draw.pick((1, 1, 2, 3, 9)), draw.channels(most), draw.channels(most)
    units = max(units // 4, 1) if rank > 3 else units
    filters, memory = rank * units, draw.pick((1, 2, 3, 4, 5, 8, 8, 16, 19, 32))
    options: dict[str, Any] = {"rank": rank, "fusedActivationFunction": RELU}
    if draw.chance(0.5):
        feature_type = time_type = _float_weight_type(draw)
        x, state_type, state, out = _float_input(draw, (batch, depth)), "float32", None, None
        options["fusedActivationFunction"] = draw.pick((*ACTIVATIONS, SIGN_BIT))
        options["asymmetricQuantizeInputs"] = draw.chance(0.5)
        if options["fusedActivationFunction"] == TANH:
            draw.graph.inexact()
        reach = 1.0
    else:
        x, feature_type = draw.input((batch, depth), "int8"), "int8"
        time_type = state_type = draw.pick(("int16", "int16", "int8"))
        top = 128 if state_type == "int8" else 32768
        for name in ("tflite", "litert") if state_type == "int8" else ():
            draw.graph.exclude(name, "it takes an int8 state for int16")
        state = Quantization.of(draw.scale(0.5 / top, 8 / top), draw.zero_point(state_type))
        out = Quantization.of(draw.scale(0.005, 0.05), draw.zero_point("int8"))
        reach = 1 / (128 * x.scale)
    features = _weights(draw, (filters, depth), feature_type, 2 * reach / math.sqrt(depth))
    time = _weights(draw, (filters, memory), time_type, 1)
    bias: Tensor | None = None
    if state_type != "int8" and draw.chance(0.2):
        draw.graph.exclude("tflm", "it needs a bias")
    elif state:
        bias = _bias(draw, units, "int32", state.scales[0] * time.scale)
    else:
        bias = _weights(draw, (units,), "float32", 1)
    inputs = [x, features, time, bias, variable((batch, filters * memory), state_type, state)]
    outputs = [blank(x.dtype, out, (batch, units))]
    return list(draw.graph.add(Node("SVDF", inputs, outputs, options)))


def rnn_case(draw: Draw) -> list[Tensor]:
    batch, most = _begin(draw)
    depth, units, dtype = draw.channels(most), draw.channels(most), _float_weight_type(draw)
    op, rows = "RNN", [batch]
    options: dict[str, Any] = {
        "fusedActivationFunction": draw.pick(ACTIVATIONS),
        "asymmetricQuantizeInputs": draw.chance(0.5),
    }
    if options["fusedActivationFunction"] == TANH:
        _allow_for_last_bits(draw, dtype)
    if draw.chance(0.6):
        op, options["timeMajor"] = "UNIDIRECTIONAL_SEQUENCE_RNN", draw.chance(0.5)
        rows.insert(0 if options["timeMajor"] else 1, draw.size(9))
    inputs = [
        _float_input(draw, (*rows, depth)),
        _weights(draw, (units, depth), dtype, 1 / math.sqrt(depth)),
        _weights(draw, (units, units), dtype, 1 / math.sqrt(units)),
        _weights(draw, (units,), "float32", 1),
        variable((batch, units), "float32"),
    ]
    return [draw.graph.node(op, inputs, "float32", None, **options)]


def _handle(name: str, container: str) -> Node:
    return Node("VAR_HANDLE", [], [resource()], {"sharedName": name, "container": container})


def _variables(draw: Draw, dtype: str) -> list[Tensor]:
    """Variables that are read and assigned in any order: to each other, too."""
    graph = draw.graph
    graph.steps = draw.integer(3, 5)
    x = draw.input(draw.shape(draw.integer(1, 4), draw.budget // 4), dtype)
    names = [(f"v{i // 2}", "box" if i % 2 else "") for i in range(draw.integer(1, 3))]
    first: list[Node] = []
    for name in names:
        handle, value = _handle(*name), constant(draw.values(x.shape, x.dtype), x.quantization)
        first += [handle, Node("ASSIGN_VARIABLE", [handle.outputs[0], value], [])]
    graph.add(Node("CALL_ONCE", [], [], calls={"initSubgraphIndex": Subgraph(first)}))
    handles = [graph.add(_handle(*name))[0] for name in names + names[: draw.integer(0, 1)]]

    def read(handle: Tensor) -> Tensor:
        out = blank(x.dtype, x.quantization, x.shape)
        return graph.add(Node("READ_VARIABLE", [handle], [out]))[0]

    def shifted(old: Tensor) -> Tensor:
        """A streaming model's window: the end of the old value, then the start of the input."""
        axis = draw.integer(0, len(x.shape) - 1)
        doubled = np.concatenate([x.values, x.values], axis).shape
        joined, out = (blank(x.dtype, x.quantization, shape) for shape in (doubled, x.shape))
        graph.add(Node("CONCATENATION", [old, x], [joined], {"axis": axis}))
        begin = [draw.integer(0, size) if i == axis else 0 for i, size in enumerate(x.shape)]
        return graph.add(Node("SLICE", [joined, indices(begin), indices(x.shape)], [out]))[0]

    values = [read(handle) for handle in handles]
    for _ in range(draw.integer(1, 4)):
        value = draw.pick([x, *values])
        value = shifted(value) if draw.chance(0.5) else value
        graph.add(Node("ASSIGN_VARIABLE", [draw.pick(handles), value], []))
        if draw.chance(0.4):
            values.append(read(draw.pick(handles)))
    return values


def variables_case(draw: Draw) -> list[Tensor]:
    return _variables(draw, draw.pick(ALL_TYPES))


def fixed_cases(reference: Reference) -> Iterator[Case]:
    """A variable of every type."""
    for seed, dtype in enumerate(dict.fromkeys(ALL_TYPES)):
        draw = Draw(reference, [seed], 100)
        yield draw.graph.case(f"variables/{dtype}", _variables(draw, dtype))
