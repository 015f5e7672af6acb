"""Files that bend the rules as published ones do. Usage: test_ordinary_files.py QEXACT

The expected values are the references', except for a huge multiplier and for PAD, where they follow
docs/rules.md.
"""

from pathlib import Path

from support import tiny_model as tm
from support.command import CommandTest, main, npy

FAULTS = Path(__file__).resolve().parents[1] / "data" / "faults"
CONV_2D, FULLY_CONNECTED, PAD, CONV_OPTIONS, FULLY_CONNECTED_OPTIONS = 3, 9, 34, 1, 8
UNIT_STRIDES = {1: tm.scalar("i", 1), 2: tm.scalar("i", 1)}
SAME, VALID = {0: tm.scalar("b", 0)}, {0: tm.scalar("b", 1)}


def int8(shape, scale, zero_point=0, **fields):
    return tm.tensor(shape, scales=[scale], zero_points=[zero_point], **fields)


def convolution(zero_point, weights_zero_point=0):
    """Three taps of 1, 2 and 3 along a row of three, with padding."""
    tensors = [
        int8([1, 1, 3, 1], 1, zero_point),
        int8([1, 1, 3, 1], 1, weights_zero_point, buffer=1),
        tm.tensor([1], tm.INT32, buffer=2),
        int8([1, 1, 3, 1], 1),
    ]
    nodes = [tm.operator([0, 1, 2], [3], CONV_OPTIONS, UNIT_STRIDES | SAME)]
    buffers = [tm.buffer("b", [1, 2, 3]), tm.buffer("i", [0])]
    return tm.model([tm.builtin(CONV_2D)], tensors, nodes, buffers=buffers)


class OrdinaryFiles(CommandTest):
    def test_a_huge_multiplier_saturates(self):
        first = [(7 * i) % 256 for i in range(94)]
        second = [(i % 3) * 100 for i in range(94)]
        inputs = [npy([2, 47], values, "|u1") for values in (first, second)]
        _, values = self.output(FAULTS / "huge_multiplier.tflite", *inputs)
        products = [(a - 120) * b for a, b in zip(first, second, strict=True)]
        self.assertEqual(values, [255 if product > 0 else 0 for product in products])

    def test_a_buffer_longer_than_its_tensor(self):
        self.assertEqual(self.output(FAULTS / "padded_buffer.tflite", npy([2], [1, 1]))[1], [2, 3])

    def test_a_short_and_then_a_long_tensor_in_one_buffer(self):
        constants = [tm.tensor([1], buffer=1), tm.tensor([2], buffer=1)]
        tensors = [tm.tensor([2]), *constants, tm.tensor([2]), tm.tensor([2])]
        nodes = [tm.operator([0, 1], [3]), tm.operator([3, 2], [4])]
        model = tm.model(
            [tm.builtin(tm.ADD)], tensors, nodes, buffers=[tm.buffer("b", [10, 20, 9])]
        )
        self.assertEqual(self.output(model, npy([2], [1, 2]))[1], [21, 32])

    def test_an_output_with_zero_point_128(self):
        tensors = [int8([3, 1], 1), int8([1, 1], 1, buffer=1), int8([3, 1], 1, 128)]
        nodes = [tm.operator([0, 1, -1], [2], FULLY_CONNECTED_OPTIONS)]
        model = tm.model(
            [tm.builtin(FULLY_CONNECTED)], tensors, nodes, buffers=[tm.buffer("b", [2])]
        )
        self.assertEqual(self.output(model, npy([3, 1], [-128, -3, 0]))[1], [-128, 122, 127])

    def test_padding_counts_for_nothing_beside_zero_point_128(self):
        image = npy([1, 1, 3, 1], [127, 126, 120])
        self.assertEqual(self.output(convolution(128), image)[1], [-8, -29, -18])

    def test_pad_fills_with_127_for_zero_point_128(self):
        tensors = [
            int8([1, 1, 1, 1], 1, 128),
            tm.tensor([4, 2], tm.INT32, buffer=1),
            int8([1, 1, 2, 1], 1, 128),
            int8([1, 1, 2, 1], 1, buffer=2),
            tm.tensor([1], tm.INT32, buffer=3),
            int8([1, 1, 1, 1], 1),
        ]
        nodes = [
            tm.operator([0, 1], [2]),
            tm.operator([2, 3, 4], [5], CONV_OPTIONS, UNIT_STRIDES | VALID, code_index=1),
        ]
        buffers = [
            tm.buffer("i", [0, 0, 0, 0, 1, 0, 0, 0]),
            tm.buffer("b", [1, 1]),
            tm.buffer("i", [0]),
        ]
        model = tm.model([tm.builtin(PAD), tm.builtin(CONV_2D)], tensors, nodes, buffers=buffers)
        self.assertEqual(self.output(model, npy([1, 1, 1, 1], [124]))[1], [-5])
        notes = self.json("inspect", model)["notes"]
        self.assertEqual([(n["index"], n["rule"]) for n in notes], [(0, "pad_zero_point_128")])

    def test_only_tflm_ignores_the_zero_point_of_a_convolutions_weights(self):
        model, image = convolution(0, weights_zero_point=5), npy([1, 1, 3, 1], [1, 2, 3])
        self.fails("CONV_2D: weights must have zero point 0, not 5", "run", model, image)
        self.assertEqual(self.output(model, image, "--reference", "tflm")[1], [8, 14, 8])


if __name__ == "__main__":
    main()
