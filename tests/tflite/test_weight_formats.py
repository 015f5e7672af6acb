"""Sparse and blockwise constants, sound or damaged. Usage: test_weight_formats.py QEXACT"""

from support import tiny_model as tm
from support.command import CommandTest, main

DEQUANTIZE, DENSIFY = 6, 124


def dense_level(size):
    return {0: tm.scalar("b", 0), 1: tm.scalar("i", size)}


def compressed_level(segments, places):
    lists = {3: {0: tm.vector("i", segments)}, 5: {0: tm.vector("i", places)}}
    return {0: tm.scalar("b", 1), 2: tm.scalar("B", 1), 4: tm.scalar("B", 1), **lists}


def sparse(shape=(2, 3), order=(0, 1), levels=None, values=(7, 8, 9), blocks=()):
    """DENSIFY of [[0, 7, 0], [8, 0, 9]], unless the arguments say otherwise."""
    levels = levels or [dense_level(2), compressed_level([0, 1, 3], [1, 0, 2])]
    layout = {0: tm.vector("i", order), 1: tm.vector("i", blocks), 2: levels}
    tensors = [tm.tensor(shape, buffer=1) | {6: layout}, tm.tensor(shape)]
    buffers = [tm.buffer("b", values)]
    return tm.model(
        [tm.builtin(DENSIFY)], tensors, [tm.operator([0], [1])], buffers=buffers, inputs=[]
    )


def rows(segments, places):
    return sparse(levels=[dense_level(2), compressed_level(segments, places)])


class Sparse(CommandTest):
    def test_it_is_expanded(self):
        self.assertEqual(self.output(sparse()), ((2, 3), [0, 7, 0, 8, 0, 9]))

    def test_damage_is_named(self):
        for words, model in [
            ("its traversal order is not a permutation", sparse(order=(1, 1))),
            ("it orders 1 axes", sparse(order=(0,))),
            ("dimension 0: its dense size is 2, expected 4", sparse(shape=(4, 3))),
            ("it has 3 values, but its data has 2 bytes", sparse(values=(7, 8))),
            ("dimension 1: it has 2 segment bounds", rows([0, 1], [1, 0, 2])),
            ("dimension 1: segment bound 2 is out of order", rows([0, 2, 1], [1, 0, 2])),
            ("dimension 1: segment bound 2 is out of order or out", rows([0, 1, 4], [1, 0, 2])),
            ("dimension 1: index 2 is outside an axis of 3", rows([0, 1, 3], [1, 0, 3])),
            ("dimension 1: index 0 is outside", rows([0, 1, 3], [-1, 0, 2])),
            (
                "blocks of 2 do not divide axis 1",
                sparse(order=(0, 1, 2), levels=[dense_level(2)] * 3, blocks=[1]),
            ),
        ]:
            with self.subTest(words):
                self.fails(f"tensor 0: its sparse layout: {words}", "inspect", model)

    def test_one_that_expands_too_far_is_refused_before_it_takes_memory(self):
        def empty(columns):
            return sparse((2, columns), levels=[dense_level(2), compressed_level([0, 0, 0], [])])

        self.fails("bytes of expanded sparse constants", "inspect", empty(10**9))
        self.fails("expands to 20000000 bytes", "bench", empty(10**7), "--memory-limit=10M")


def blockwise(size=2, scales=(0.5, 4), scales_tensor=1, zero_points=-1, op=DEQUANTIZE):
    """An operator on the int4 row [1, 2, -1, 3]."""
    numbers = enumerate((scales_tensor, zero_points, size))
    details = {slot: tm.scalar("i", number) for slot, number in numbers}
    tensors = [
        tm.tensor([1, 4], tm.INT4, buffer=1) | {4: {4: tm.scalar("B", 2), 5: details}},
        tm.tensor([1, len(scales)], tm.FLOAT16, buffer=2),
        tm.tensor([1, 4], tm.FLOAT32),
    ]
    buffers = [tm.buffer("B", [0x21, 0x3F]), tm.buffer("e", scales)]
    return tm.model([tm.builtin(op)], tensors, [tm.operator([0], [2])], buffers=buffers, inputs=[])


class Blockwise(CommandTest):
    def test_each_block_has_its_scale(self):
        self.assertEqual(self.output(blockwise()), ((1, 4), [0.5, 1, -4, 12]))
        (note,) = self.json("inspect", blockwise())["notes"]
        self.assertEqual(note["rule"], "blockwise_table")

    def test_damage_and_other_forms_are_named(self):
        for words, model in [
            ("its scales are tensor 9, which does not exist", blockwise(scales_tensor=9)),
            ("it has blocks of 0", blockwise(size=0)),
            ("scales of shape [1, 3] do not suit blocks of 2", blockwise(scales=(1, 2, 3))),
            ("blocks that do not divide its rows", blockwise(size=3)),
            ("blocks with zero points", blockwise(zero_points=1)),
            ("quantize it per channel", blockwise(op=tm.RESHAPE)),
        ]:
            with self.subTest(words):
                self.fails(words, "run", model)


if __name__ == "__main__":
    main()
