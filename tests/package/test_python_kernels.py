"""qexact.kernels, against the stored vectors, the reference's layers and NumPy's integers."""

import csv
import itertools
import unittest

import numpy as np
import qexact
from common import DIGITS, ROOT
from numpy.testing import assert_array_equal
from qexact import kernels
from qexact.kernels import Gate, Quantized, Stage

TYPES = {"u8": np.uint8, "i8": np.int8, "i16": np.int16}
RANDOM = np.random.default_rng(1)


def rows(name, step=1):
    with (ROOT / "tests/data" / f"{name}.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))[::step]


def array(text, dtype):
    return None if text == "-" else np.array(text.split(","), np.int64).astype(dtype)


class Columns:
    """Hands out the items of a row's lists in order, starting again after the last."""

    def __init__(self, row):
        self.lists = {k: itertools.cycle(text.split(",")) for k, text in row.items() if text != "-"}

    def number(self, name):
        return scale(next(self.lists[name])) if name in self.lists else 0.0

    def values(self, name, dtype, shape):
        if name not in self.lists:
            return None
        return np.fromiter(map(int, self.lists[name]), dtype, np.prod(shape)).reshape(shape)

    def weights(self, name, dtype, shape, scales):
        return (
            Quantized(self.values(name, dtype, shape), self.number(scales))
            if scales in self.lists
            else None
        )


def scale(text):
    return float.fromhex(text)


def draw(shape, dtype=np.int8):
    return RANDOM.integers(0, 256, shape).astype(dtype)


def wrapped_in_source(row, kind, mantissa, shift):
    """A stand-alone stage saturates there instead."""
    value = int(row["acc"]) + (0 if row["bias"] == "-" else int(row["bias"]))
    value = (value + 2**31) % 2**32 - 2**31
    if kind == "integer" and abs(mantissa * 2.0**shift) > 1:
        value = (value + int(row["offset"])) * mantissa
    return not -(2**31) <= value << max(shift, 0) < 2**31


class Gemm(unittest.TestCase):
    def test_gemm_with_any_strides_and_its_parts(self):
        a, b, bias = draw((2, 5, 14), np.uint8)[..., ::2], draw((9, 7)).T[::-1], draw(9, np.int32)
        want = (a.astype(np.int32) - 3) @ (b.astype(np.int32) + 4) + bias
        zeros = {"a_zero_point": 3, "b_zero_point": -4, "bias": bias}
        assert_array_equal(kernels.gemm(a, b, **zeros, threads=2), want, strict=True)
        sums = {"a_row_sums": kernels.sums(a), "b_column_sums": kernels.sums(b, 0)}
        assert_array_equal(
            kernels.apply_offsets(kernels.gemm(a, b), depth=7, **sums, **zeros), want
        )
        stage = Stage([(1, -j) for j in range(9)], 0, np.int16, "integer", (-9000, 9000))
        assert_array_equal(
            kernels.gemm(a, b, **zeros, stage=stage), (want >> np.arange(9)).clip(-9000, 9000)
        )

    def test_a_prepared_kernel_copies_only_its_constants(self):
        a, b, out = draw((3, 8)), draw((8, 4)), np.empty((3, 4), np.int32)
        original = b.astype(np.int32)
        changing = kernels.prepare(kernels.gemm, a, b, out=out)
        constant = kernels.prepare(kernels.gemm, a, b, constant=["b"])
        a[...], b[...] = draw(a.shape), draw(b.shape)
        changing.run()
        constant.run()
        assert_array_equal(out, a @ b.astype(np.int32), strict=True)
        assert_array_equal(constant.outputs[0], a @ original, strict=True)
        for words, options in (("'a' cannot", {"constant": ["a"]}), ("out must", {"out": a})):
            with self.assertRaisesRegex(qexact.InvalidError, words):
                kernels.prepare(kernels.gemm, a, b, **options)

    def test_output_stages(self):
        for name, kind in (("fixed", "fixed_point"), ("integer", "integer"), ("float", "float")):
            for row in rows(f"vectors/stage_{name}", 13):
                multiplier = (
                    scale(row["multiplier"])
                    if kind == "float"
                    else (int(row["multiplier"]), -int(row["shift"]))
                )
                if kind != "float" and wrapped_in_source(row, kind, *multiplier):
                    continue
                stage = Stage(
                    multiplier,
                    int(row["offset"]),
                    TYPES[row["type"]],
                    kind,
                    (int(row["min"]), int(row["max"])),
                )
                got = kernels.output_stage(
                    array(row["acc"], np.int32), stage, bias=array(row["bias"], np.int32)
                )
                self.assertEqual(got.item(), int(row["out"]), row)
        self.assertEqual(kernels.multiplier(3), (3 << 29, 2))
        stage = Stage(kernels.multiplier(300))
        self.assertEqual(kernels.output_stage(np.array([2**24], np.int32), stage), 127)

    def test_the_layers_of_a_model(self):
        path = DIGITS / "model.tflite"
        model, stored = qexact.Model(path), qexact.Interpreter(path)
        trace, checked = model.trace(np.load(DIGITS / "case0/input_0.npy")), set()
        functions = {
            "CONV_2D": kernels.conv2d,
            "DEPTHWISE_CONV_2D": kernels.depthwise_conv2d,
            "FULLY_CONNECTED": kernels.fully_connected,
        }
        for layer in (each for each in model.layers if each.op in functions):
            (x, weights, bias), (y,) = layer.inputs, layer.outputs
            window = (
                {} if len(x.shape) != 4 else {"padding": "same", "stride": x.shape[1] // y.shape[1]}
            )
            got = functions[layer.op](
                Quantized(trace[x.index], x.scale, x.zero_point),
                Quantized(stored.get_tensor(weights.index), weights.scales),
                stored.get_tensor(bias.index),
                y.scale,
                y.zero_point,
                **window,
            )
            assert_array_equal(got.values, trace[layer], strict=True)
            checked.add(layer.op)
        self.assertEqual(checked, functions.keys())

    def test_windows(self):
        x = Quantized(np.ones((1, 1, 8, 1), np.int8), 1.0)
        ones = Quantized(np.ones((1, 1, 3, 1), np.int8), 1.0)
        for padding in ("same", (0, 0, 2, 2)):
            y = kernels.conv2d(x, ones, None, 1.0, dilation=(1, 2), padding=padding)
            self.assertEqual(y.values.ravel().tolist(), [2, 2, 3, 3, 3, 3, 2, 2])
        x = Quantized(np.array([1, 2, -1, -2], np.int8).reshape(1, 1, 4, 1), 1.0)
        self.assertEqual(kernels.average_pool(x, [1, 2]).values.ravel().tolist(), [2, -2])
        self.assertEqual(
            kernels.max_pool(x, (1, 2), stride=np.int64(1), activation="relu")
            .values.ravel()
            .tolist(),
            [2, 2, 0],
        )


class Layers(unittest.TestCase):
    def test_arithmetic(self):
        for row in rows("vectors/add_float", 13):
            a, b = (
                Quantized(
                    array(row[k], TYPES[row["type"]]),
                    scale(row[f"{k}_scale"]),
                    int(row[f"{k}_zero"]),
                )
                for k in "ab"
            )
            got = getattr(kernels, row["op"])(
                a, b, scale(row["out_scale"]), int(row["out_zero"]), formula="float"
            )
            self.assertEqual(got.values.item(), int(row["out"]), row)
        a, b = draw((4, 1)) // 16, draw(5) // 16
        for function, want in ((kernels.add, a + b), (kernels.sub, a - b), (kernels.mul, a * b)):
            assert_array_equal(
                function(Quantized(a, 1.0), Quantized(b, 1.0), 1.0).values, want, strict=True
            )

    def test_softmax(self):
        for row in rows("vectors/softmax8", 3) + rows("vectors/softmax16", 3):
            x = Quantized(
                array(row["x"], TYPES[row.get("in_type", "i16")])[:, None], scale(row["scale"])
            )
            got = kernels.softmax(
                x, beta=scale(row["beta"]), axis=0, dtype=TYPES[row.get("out_type", "i16")]
            )
            assert_array_equal(got.values[:, 0], array(row["out"], int))

    def test_conversions(self):
        with self.assertWarns(qexact.ClippingWarning):
            q = kernels.quantize([[0.25, -0.25], [1.0, 900.0]], [0.5, 2.0], [0, 3], np.uint8)
        self.assertEqual(q.values.tolist(), [[1, 0], [4, 255]])
        self.assertEqual(kernels.dequantize(q).tolist(), [[0.5, 0], [2, 504]])
        wide = kernels.requantize(
            Quantized(np.array([3, -5], np.int8), 1.0, 1), 0.25, dtype=np.int16
        )
        self.assertEqual(wide.values.tolist(), [8, -24])

    def test_layer_norm(self):
        for row in rows("vectors/layer_norm", 3):
            weights = Quantized(array(row["weight"], np.int16), scale(row["weight_scale"]))
            for form in (each for each in ("tflite", "acl") if row[f"out_{each}"] != "-"):
                got = kernels.layer_norm(
                    array(row["x"], np.int16), weights, array(row["bias"], np.int32), form=form
                )
                assert_array_equal(got.values, array(row[f"out_{form}"], int))

    def test_lstm(self):
        for row in rows("lstm_cases", 3):
            batch, inputs, cells, outputs = (
                int(row[k]) for k in ("batch", "inputs", "cells", "outputs")
            )
            take = Columns(row)
            cell = dict.fromkeys(("input_gate", "forget_gate", "update_gate", "output_gate"))
            for name in list(cell)[int(row["cifg"]) :]:
                cell[name] = Gate(
                    take.weights("weights", np.int8, (cells, inputs), "input_scales"),
                    take.weights("weights", np.int8, (cells, outputs), "recurrent_scales"),
                    take.values("bias", np.int32, cells),
                    None
                    if name == "update_gate"
                    else take.weights("peephole", np.int16, cells, "peephole_scales"),
                    take.weights("norm", np.int16, cells, "norm_scales"),
                    take.number("gate_scales"),
                )
            cell["projection_weights"] = take.weights(
                "weights", np.int8, (outputs, cells), "projection_scale"
            )
            cell["projection_bias"] = take.values("projection_bias", np.int32, outputs)
            cell |= {k: take.number(k) for k in ("hidden_scale", "cell_clip", "projection_clip")}
            h = Quantized(
                np.full((batch, outputs), int(row["h_zero"]), np.int8),
                scale(row["h_scale"]),
                int(row["h_zero"]),
            )
            c = Quantized(np.zeros((batch, cells), np.int16), scale(row["c_scale"]))
            for _ in range(int(row["steps"])):
                x = Quantized(
                    take.values("x", np.int8, (batch, inputs)),
                    scale(row["x_scale"]),
                    int(row["x_zero"]),
                )
                h, c = kernels.lstm(x, h, c, hidden_zero_point=int(row["hidden_zero"]), **cell)
                assert_array_equal(h.values, take.values("h", np.int8, (batch, outputs)))

    def test_errors_name_their_cause(self):
        a, image = draw((2, 3)), Quantized(draw((1, 2, 2, 1)), 1)
        for call, kind, words in (
            (lambda: kernels.gemm(a, a), qexact.InvalidError, r"\b3\b"),
            (lambda: kernels.gemm(a, a.T.astype(float)), qexact.UnsupportedError, "float64"),
            (
                lambda: kernels.gemm(a, a.T, stage=Stage(0.5)),
                qexact.InvalidError,
                "pair of integers",
            ),
            (lambda: kernels.gemm(a, a.T, thread=1), TypeError, "thread"),
            (lambda: kernels.sums(a, 2), qexact.InvalidError, "axis 2"),
            (
                lambda: kernels.dequantize(Quantized(a, [1, 2, 3])),
                qexact.InvalidError,
                "2 for axis 0",
            ),
            (
                lambda: kernels.dequantize(Quantized(a.reshape((1,) * 8 + (6,)), 1)),
                qexact.Error,
                "9",
            ),
            (lambda: kernels.max_pool(Quantized(a, 1), 2), qexact.InvalidError, "N, H, W, C"),
            (lambda: kernels.max_pool(image, 1, padding=(1, 1)), qexact.InvalidError, "left and"),
        ):
            self.assertRaisesRegex(kind, words, call)


if __name__ == "__main__":
    unittest.main()
