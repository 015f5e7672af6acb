"""Sizes that depend on data, in Model and in Interpreter."""

import sys
import unittest

import numpy as np
import qexact
from common import ROOT
from numpy.testing import assert_array_equal

sys.path.append(str(ROOT / "tests"))
from support.sized_models import NONZERO, SLICE_BY_INPUT

SIX = np.arange(10, 16, dtype=np.int32)
MASKS = np.array([[0, 7, 0, 0, 1], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]], np.int32)


def size(count):
    return np.array([count], np.int32)


class Sizes(unittest.TestCase):
    def test_a_model_follows_the_value_of_each_call(self):
        model = qexact.Model(SLICE_BY_INPUT)
        for count in (2, 5, 0, 2):
            assert_array_equal(model(SIX, size(count)), SIX[1 : 1 + count], strict=True)
        with self.assertRaisesRegex(qexact.InvalidError, "SLICE"):
            model(SIX, size(6))

    def test_a_list_has_its_true_length(self):
        model = qexact.Model(NONZERO)
        for mask in MASKS:
            assert_array_equal(model(mask), np.argwhere(mask), strict=True)
            assert_array_equal(model.trace(mask)[model.layers[0]], np.argwhere(mask), strict=True)

    def test_the_samples_of_a_batch_or_a_stream_are_a_list(self):
        model = qexact.Model(NONZERO)
        for found in (model(MASKS), model.stream(MASKS)[0]):
            self.assertEqual(
                [each.tolist() for each in found], [np.argwhere(m).tolist() for m in MASKS]
            )

    def test_a_prepared_model_reports_the_length(self):
        prepared = qexact.Model(NONZERO).prepare(MASKS[0].copy())
        prepared.run()
        self.assertEqual(prepared.result_shape(0), (2, 1))
        assert_array_equal(prepared.outputs[0].ravel(), [1, 4, 0, 0, 0])

    def test_the_interpreter_does_both(self):
        for content, calls in [
            (SLICE_BY_INPUT, [((SIX, size(count)), SIX[1 : 1 + count]) for count in (2, 4, 2)]),
            (NONZERO, [((mask,), np.argwhere(mask)) for mask in MASKS]),
        ]:
            interpreter = qexact.Interpreter(model_content=content)
            interpreter.allocate_tensors()
            for inputs, answer in calls:
                for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
                    interpreter.set_tensor(detail["index"], value)
                interpreter.invoke()
                (detail,) = interpreter.get_output_details()
                assert_array_equal(interpreter.get_tensor(detail["index"]), answer, strict=True)
                self.assertEqual(tuple(detail["shape"]), answer.shape)


if __name__ == "__main__":
    unittest.main()
