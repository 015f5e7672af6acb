"""Python refuses what the command refuses, and warns where it warns."""

import subprocess
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import qexact
from common import BUILD, DIGITS
from numpy.testing import assert_array_equal
from qexact import kernels
from qexact.kernels import Quantized, Stage

PATH = DIGITS / "model.tflite"
SHAPE = (1, 8, 8, 1)


def by_command(x):
    """The output or None, and what the command said on stderr."""
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder) / "x.npy", Path(folder) / "out"
        np.save(given, x)
        command = [BUILD / "qexact", "run", PATH, given, "-o", results]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return None if done.returncode else np.load(results / "output_0.npy"), done.stderr


class Inputs(unittest.TestCase):
    def setUp(self):
        self.model = qexact.Model(PATH)
        self.enterContext(warnings.catch_warnings(action="error"))

    def test_the_command_and_python_refuse_in_the_same_words(self):
        with_nan = np.zeros(SHAPE, np.float32)
        with_nan[0, 1, 2] = np.nan
        for x, words in (
            (with_nan, "element 10 is NaN"),
            (with_nan.astype(np.float16), "element 10 is NaN"),
            (np.asfortranarray(with_nan, ">f8"), "element 10 is NaN"),
            (np.zeros(SHAPE, np.uint8), "wrong type for input 0: expected int8"),
            (np.zeros(SHAPE, np.int64), "wrong type for input 0: expected int8"),
            (np.zeros(SHAPE, bool), "wrong type for input 0: expected int8"),
            (np.zeros((8, 8), np.int8), "wrong shape for input 0"),
        ):
            output, said = by_command(x)
            self.assertIsNone(output)
            self.assertIn(words, said)
            for call in (self.model, self.model.run, self.model.trace):
                self.assertRaisesRegex(qexact.InvalidError, words, call, x)
        self.assertRaisesRegex(qexact.InvalidError, "NaN", self.model.stream, with_nan[None])
        self.assertRaisesRegex(qexact.InvalidError, "NaN", self.model.inputs[0].quantize, with_nan)

    def test_a_type_that_the_library_lacks_is_named(self):
        with self.assertRaisesRegex(qexact.InvalidError, "complex128"):
            self.model(np.zeros(SHAPE, complex))

    def test_both_warn_of_clipping_and_agree_on_the_result(self):
        pixels = np.full(SHAPE, 255.0)
        output, said = by_command(pixels)
        self.assertIn("clipped 64 values", said)
        for _ in range(2):  # the second call finds the shapes already known
            with self.assertWarnsRegex(qexact.ClippingWarning, "clipped 64 values") as caught:
                assert_array_equal(self.model(pixels), output, strict=True)
            self.assertEqual(caught.filename, __file__)

    def test_one_step_outside_the_range_is_no_mistake(self):
        (x,) = self.model.inputs
        self.assertEqual(x.quantize((128 - x.zero_point) * x.scale), 127)
        self.assertRaises(qexact.ClippingWarning, x.quantize, (129 - x.zero_point) * x.scale)
        self.assertRaises(qexact.ClippingWarning, x.quantize, [np.inf])

    def test_stored_values_are_not_cast(self):
        (y,) = self.model.outputs
        self.assertEqual(y.dequantize([-128, 0]).tolist(), [0, 0.5])
        self.assertEqual(y.dequantize(np.int8(0)), 0.5)
        for wrong in (np.array([300]), 300, [0.9], np.float32(0.9), np.array([200], np.uint8)):
            self.assertRaises(qexact.InvalidError, y.dequantize, wrong)
        for wrong in ([1j], ["1"], [None]):
            self.assertRaises(qexact.InvalidError, y.quantize, wrong)

    def test_a_scale_for_each_channel(self):
        weights = next(each for each in self.model.tensors if each.channel_axis == 3)
        stored = qexact.Interpreter(PATH).get_tensor(weights.index)
        assert_array_equal(weights.quantize(weights.dequantize(stored)), stored, strict=True)

    def test_the_interpreter_casts_nothing(self):
        interpreter = qexact.Interpreter(PATH)
        index = self.model.inputs[0].index
        with self.assertRaisesRegex(qexact.InvalidError, "integers"):
            interpreter.resize_tensor_input(index, [1.5, 8, 8, 1])
        interpreter.allocate_tensors()
        self.assertRaises(qexact.InvalidError, interpreter.set_tensor, index, np.zeros(SHAPE))

    def test_kernels_cast_and_ignore_nothing(self):
        a, sums = np.ones((2, 2), np.int8), np.ones((2, 2), np.int32)
        image = Quantized(np.ones((1, 2, 2, 2), np.int8), 1.0)
        weights = Quantized(np.ones((2, 2, 2, 2), np.int8), [1.0, 2.0])
        for call, words in (
            (lambda: kernels.quantize([0, np.nan], 1.0), "element 1 is NaN"),
            (lambda: kernels.quantize([1j], 1.0), "complex"),
            (lambda: kernels.quantize([1, 2], [1, 1], [1.9, 3.9]), "zero point"),
            (lambda: kernels.quantize([1, 2], 1.0, 1.9), "zero point"),
            (lambda: kernels.dequantize(Quantized(a, [1, 1], [1.9, 3.9])), "zero point"),
            (lambda: kernels.dequantize(Quantized(a, [1, 1], [2**32, 0])), "outside int32"),
            (lambda: kernels.dequantize(Quantized(np.array([300]), 1.0)), "int64"),
            (lambda: kernels.dequantize(Quantized(np.array([0.9]), 1.0)), "float64"),
            (lambda: kernels.gemm(a, a, a_zero_point=0.5), "zero point"),
            (lambda: kernels.output_stage(sums, Stage((1, 0), offset=0.5)), "offset"),
            (lambda: kernels.output_stage(sums, Stage((1, 0), clamp=(0, 9.5))), "clamp"),
            (lambda: kernels.output_stage(sums, Stage([(2**32, 0)] * 2)), "outside int32"),
            (lambda: kernels.conv2d(image, weights._replace(axis=3), None, 1.0), "axis 3"),
            (lambda: kernels.conv2d(image, weights._replace(axis=-2), None, 1.0), "axis 2"),
            (
                lambda: kernels.depthwise_conv2d(
                    image, Quantized(image.values, [1.0, 2.0], axis=1), None, 1.0
                ),
                "axis 1",
            ),
            (
                lambda: kernels.fully_connected(
                    Quantized(a, 1.0), Quantized(a, [1.0, 2.0], axis=1), None, 1.0
                ),
                "axis 1",
            ),
        ):
            self.assertRaisesRegex(qexact.Error, words, call)
        self.assertRaises(qexact.ClippingWarning, kernels.quantize, [255.0], 1 / 255)


if __name__ == "__main__":
    unittest.main()
