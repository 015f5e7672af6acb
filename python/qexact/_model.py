"""A model that is called like a function."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import numpy.typing as npt

from qexact import _context, _core
from qexact._arrays import Array, Shape
from qexact._errors import Error, InvalidError
from qexact._graph import Layer, TensorInfo
from qexact._session import Loaded, Options, Reference, Session, Source, read_source

MOST_FORMS = 8  # each keeps its sessions, and perhaps its own packed weights
PICKLE_FORMAT = 1
_layout_of = attrgetter("dtype", "shape", "strides")


@dataclass(frozen=True, slots=True, eq=False)
class _Form:
    """What follows from the types, shapes and strides of a call's inputs."""

    shapes: tuple[Shape, ...]  # of one sample
    layout: _core.Layout
    converts: bool  # some input must be quantized or copied first
    outputs: tuple[tuple[Shape, np.dtype[Any]], ...]
    idle: list[Session]  # with state there is just one, and it stays here


class Trace(Mapping[int | str | Layer, Array]):
    """The layers' outputs by tensor index. A tensor's name, or a Layer, is a key too."""

    def __init__(self, tensors: Sequence[TensorInfo], values: dict[int, Array]) -> None:
        self._values = values
        self._names = {tensors[index].name: index for index in values}

    def __getitem__(self, key: int | str | Layer) -> Array:
        if isinstance(key, Layer):
            key = key.outputs[0].index if key.outputs else -1
        return self._values[self._names[key] if isinstance(key, str) else key]

    def __iter__(self) -> Iterator[int]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Model:
    """A .tflite model, from a path or from its bytes.

    Any number of threads may call one at once; if it has state, they take turns. It can be pickled,
    state included, and used after a fork.
    """

    def __init__(
        self,
        source: Source,
        *,
        backend: str = "auto",
        threads: int | None = None,
        reference: Reference = "tflite",
        signature: str | None = None,
        device: str | None = None,
        memory_limit: int | None = None,
    ) -> None:
        options = Options(backend, threads, device, reference, signature, memory_limit)
        self._loaded = Loaded(read_source(source), options)
        self._forms: dict[tuple[object, ...], _Form] = {}
        self._stateful: Session | None = None  # the only one whose state may not be new
        self._lock = threading.RLock()
        _context.forkables.add(self)

        graph, context = self._loaded.graph, self._loaded.context()
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.tensors, self.layers, self.signatures = graph.tensors, graph.layers, graph.signatures
        self.has_state, self.computes_in_float = graph.has_state, graph.computes_in_float
        self.backend, self.device, self.threads = context.backend, context.device, context.threads
        self.reference = reference

    def __call__(self, *inputs: npt.ArrayLike) -> Any:
        """As run(), but a lone output is not put in a tuple."""
        outputs = self._run(inputs, None)
        return outputs[0] if len(outputs) == 1 else outputs

    def run(self, *inputs: npt.ArrayLike, out: Sequence[Array] | None = None) -> tuple[Array, ...]:
        """Computes the outputs for a sample or a batch, into new arrays or those of `out`.

        Contiguous arrays of the right type are read in place. Floats are quantized for an input
        that is quantized.
        """
        return self._run(inputs, out)

    def _run(self, inputs: tuple[Any, ...], out: Sequence[Array] | None) -> tuple[Array, ...]:
        """Written out flat: each call of a Python function would add a tenth to its time."""
        try:
            form = self._forms[_layout_of(*inputs) if len(inputs) == 1 else _key_of(inputs)]
        except (AttributeError, KeyError, TypeError):
            form = None
        if form is None or form.converts:
            form, inputs = self._accept(inputs)
        outputs = _core.starmap(np.empty, form.outputs) if out is None else _checked(out, form)
        if self.has_state:
            with self._lock:
                held = form.idle[0]
                if held is not self._stateful:
                    held = self._session_with_state(form)
                _core.run(held.handle(), inputs + outputs)
            return outputs
        try:
            session = form.idle.pop()
        except IndexError:
            session = Session(self._loaded, form.shapes, form.layout[1], keep=False)
        _core.run(session.handle(), inputs + outputs)
        form.idle.append(session)
        return outputs

    def stream(self, *inputs: npt.ArrayLike) -> tuple[Array, ...]:
        """Runs the steps along a new leading axis in order. The outputs gain that axis too."""
        arrays = [np.asarray(each) for each in inputs]
        lengths = {each.shape[0] if each.ndim else 0 for each in arrays}
        if len(lengths) != 1 or 0 in lengths:
            raise InvalidError("every input needs a leading axis with the same number of steps")
        with self._lock:
            steps = [self.run(*step) for step in zip(*arrays, strict=True)]
        return tuple(np.stack(output) for output in zip(*steps, strict=True))

    def trace(self, *inputs: npt.ArrayLike) -> Trace:
        """As run(), but gives the inputs and what every layer computes."""
        form, arrays = self._accept(inputs)
        batch = form.layout[1]
        session = Session(self._loaded, form.shapes, 1, keep=True)
        written = [*self.inputs, *(each for layer in self.layers for each in layer.outputs)]
        kept: dict[int, list[Array]] = {each.index: [] for each in written if each.dtype != object}
        outputs = [np.empty(session.shape_of(each.index), each.dtype) for each in self.outputs]
        with self._lock:
            owner = self._session_with_state(form) if self.has_state else session
            state = owner.state()
            for i in range(batch):
                session.restore([each[i] for each in state])
                _core.run(session.handle(), (*(x.reshape(batch, -1)[i] for x in arrays), *outputs))
                for each, new in zip(state, session.state(), strict=True):
                    each[i] = new[0]
                for index, samples in kept.items():
                    samples.append(session.read(index))
            owner.restore(state)
        values = {
            i: np.stack(each).reshape(session.shape_of(i, form.layout)) for i, each in kept.items()
        }
        return Trace(self.tensors, values)

    def reset(self) -> None:
        """Forgets all state. The next call may then have other shapes, or another batch size."""
        with self._lock:
            if self._stateful:
                _core.reset(self._stateful.handle())
                self._stateful = None

    def __repr__(self) -> str:
        def listed(tensors: Sequence[TensorInfo]) -> str:
            return ", ".join(f"{each.dtype}{list(each.shape)}" for each in tensors)

        return f"<qexact.Model {listed(self.inputs)} -> {listed(self.outputs)} on {self.backend}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {
                "format": PICKLE_FORMAT,
                "content": self._loaded.content,
                "options": self._loaded.options._asdict(),
                "state": _save_state(self._stateful) if self._stateful else None,
            }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["format"] != PICKLE_FORMAT:
            raise Error(f"this model was pickled by a later Qexact, in format {stored['format']}")
        Model.__init__(self, stored["content"], **stored["options"])
        if stored["state"]:
            self._stateful = _load_state(self._loaded, stored["state"])

    def _after_fork(self) -> None:
        self._lock = threading.RLock()

    def _accept(self, inputs: tuple[Any, ...]) -> tuple[_Form, tuple[Array, ...]]:
        inputs = tuple(map(np.asarray, inputs))
        key = _key_of(inputs)
        form = self._forms.get(key) or self._add_form(key, inputs)
        if form.converts:
            inputs = tuple(map(_converted, range(len(inputs)), inputs, self.inputs))
        return form, inputs

    def _add_form(self, key: tuple[object, ...], arrays: tuple[Array, ...]) -> _Form:
        if len(arrays) != len(self.inputs):
            raise InvalidError(f"the model takes {len(self.inputs)} inputs, and got {len(arrays)}")
        session, layout = Session.for_arrays(self._loaded, arrays)
        form = _Form(
            session.shapes,
            layout,
            any(
                x.dtype != tensor.dtype or not x.flags.c_contiguous
                for x, tensor in zip(arrays, self.inputs, strict=True)
            ),
            tuple((session.shape_of(y.index, layout), y.dtype) for y in self.outputs),
            [session],
        )
        # A new dictionary, since other threads read it without a lock.
        self._forms = dict([*list(self._forms.items())[1 - MOST_FORMS :], (key, form)])
        return form

    def _session_with_state(self, form: _Form) -> Session:
        wanted = form.idle[0]
        held = self._stateful = self._stateful or wanted
        if (held.shapes, held.batch) != (wanted.shapes, wanted.batch):
            raise InvalidError(
                f"the model's state is for {held.batch} of shapes {held.shapes}, and these are "
                f"{wanted.batch} of {wanted.shapes}; call reset() first, or stream() for a sequence"
            )
        return held


def _save_state(session: Session) -> dict[str, Any]:
    pairs = zip(session.variables, session.state(), strict=True)
    variables = {(each.name, each.tensor): values.tobytes() for each, values in pairs}
    return {"shapes": session.shapes, "batch": session.batch, "variables": variables}


def _load_state(loaded: Loaded, saved: dict[str, Any]) -> Session:
    session = Session(loaded, saved["shapes"], saved["batch"], keep=False)
    data = saved["variables"]
    session.restore([np.frombuffer(data[v.name, v.tensor], v.dtype) for v in session.variables])
    return session


def _key_of(inputs: tuple[Any, ...]) -> tuple[object, ...]:
    return _layout_of(*inputs) if len(inputs) == 1 else tuple(map(_layout_of, inputs))


def _converted(number: int, array: Array, tensor: TensorInfo) -> Array:
    if array.dtype.newbyteorder("=") != tensor.dtype:
        return tensor._convert(array, f'input {number} ("{tensor.name}")')
    return np.asarray(array, tensor.dtype, order="C")


def _checked(out: Sequence[Array], form: _Form) -> tuple[Array, ...]:
    if tuple([(each.shape, each.dtype) for each in out]) != form.outputs:
        wanted = ", ".join(f"{dtype}{list(shape)}" for shape, dtype in form.outputs)
        raise InvalidError(f"out must be a sequence of these arrays: {wanted}")
    return tuple(out)
