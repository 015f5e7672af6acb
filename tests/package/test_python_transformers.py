"""What transformers need: quantized matmuls, fused attention, and a cache updated in place."""

import sys
import unittest

import numpy as np
import qexact
from common import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from qexact.kernels import Quantized, matmul, prepare

sys.path.append(str(ROOT / "tests"))
from support import tiny_model as tm

ADD, DEQUANTIZE, FULLY_CONNECTED, SOFTMAX, BATCH_MATMUL, DYNAMIC_UPDATE_SLICE = (
    0,
    6,
    9,
    25,
    126,
    151,
)
SOFTMAX_OPTIONS = 9
RANDOM = np.random.default_rng(18)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def in_order(x, weights):
    total = np.zeros((len(x), len(weights)), np.float32)
    for k in range(x.shape[1]):
        total += x[:, k, None] * weights[:, k]
    return total


class Matmul(unittest.TestCase):
    def test_weight_only_is_float32_with_the_dequantized_weights(self):
        x, bias = floats(5, 64), floats(19)
        for bits, scales, zero in [(8, (), 3), (8, (19,), 0), (4, (19, 2), 0), (2, (19, 8), 0)]:
            with self.subTest(bits=bits, scales=scales):
                values = RANDOM.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (19, 64), np.int8)
                scale = RANDOM.uniform(0.01, 1, scales).astype(np.float16 if bits == 4 else "f4")
                each = np.reshape(scale, (19, -1) if scales else (1, 1)).astype(np.float32)
                real = (values.astype(np.float32) - zero) * each.repeat(64 // each.shape[1], 1)
                got = matmul(x, Quantized(values, scale, zero), bias, bits=bits, activation="relu")
                assert_array_equal(got, np.maximum(in_order(x, real) + bias, 0), strict=True)

    def test_rows_that_are_integers_lose_nothing_by_being_quantized(self):
        x = RANDOM.integers(-127, 128, (2, 3, 96)).astype(np.float32)
        values = RANDOM.integers(-8, 8, (7, 96), np.int8)
        for rows, least, scales in [("symmetric", -127, (7,)), ("asymmetric", -128, (7, 3))]:
            x[..., :2] = least, 127
            got = matmul(x, Quantized(values, np.full(scales, 0.25)), bits=4, rows=rows)
            assert_array_equal(got, x @ values.T / 4)

    def test_a_prepared_one_runs_again(self):
        x, weights = floats(3, 8), Quantized(np.eye(8, dtype=np.int8), 2.0)
        prepared = prepare(matmul, x, weights, constant=["weights"])
        x += 1
        prepared.run()
        assert_array_equal(prepared.outputs[0], 2 * x)

    def test_what_cannot_be_computed_is_named(self):
        x, values = floats(2, 64), np.full((3, 64), 9, np.int8)
        for words, weights, options in [
            ("from -8 to 7", Quantized(values, 1.0), {"bits": 4}),
            ("not whole blocks", Quantized(values, np.ones((3, 5))), {}),
            ("do not fit an input", Quantized(values[:, :8], 1.0), {}),
            ("zero point", Quantized(values, 1.0, 4), {"rows": "symmetric"}),
            ("float or asymmetric", Quantized(values, np.ones((3, 2))), {"rows": "symmetric"}),
            ("along axis 1", Quantized(values, np.ones(64), axis=1), {}),
        ]:
            with self.subTest(words), self.assertRaisesRegex(qexact.Error, words):
                matmul(x, weights, **options)


def float_tensors(*shapes):
    return [tm.tensor(shape, tm.FLOAT32) for shape in shapes]


def attention(queries, keys):
    scores, rows = (2, queries, keys), (2, queries, 8)
    shapes = rows, (2, 8, keys), (2, keys, 8), (queries, keys), scores, scores, scores, rows
    operators = [
        tm.operator([0, 1], [4]),
        tm.operator([4, 3], [5], code_index=1),
        tm.operator([5], [6], SOFTMAX_OPTIONS, {0: tm.scalar("f", 1)}, code_index=2),
        tm.operator([6, 2], [7]),
    ]
    codes = [tm.builtin(code) for code in (BATCH_MATMUL, ADD, SOFTMAX)]
    return tm.model(codes, float_tensors(*shapes), operators, inputs=range(4))


def cache_update(reads_old_cache=False):
    tensors = [*float_tensors((2000, 4), (1, 4)), tm.tensor([2], tm.INT32)]
    tensors += float_tensors((2000, 4), (2000, 4))
    operators = [
        tm.operator([0, 1, 2], [3]),
        tm.operator([0 if reads_old_cache else 3, 3], [4], code_index=1),
    ]
    codes = [tm.builtin(DYNAMIC_UPDATE_SLICE), tm.builtin(ADD)]
    return tm.model(codes, tensors, operators, inputs=range(3), outputs=[3, 4])


class Models(unittest.TestCase):
    def test_attention_never_holds_all_its_scores(self):
        model = qexact.Model(attention(1500, 1500), threads=2, memory_limit=8 << 20)  # of 54 MB
        q, k, v = floats(2, 1500, 8), floats(2, 8, 1500), floats(2, 1500, 8)
        mask = np.where(np.tri(1500), 0, -np.inf).astype(np.float32)
        weights = np.exp(q.astype(np.float64) @ k + mask)
        assert_allclose(model(q, k, v, mask), weights / weights.sum(2)[..., None] @ v, atol=1e-4)
        self.assertRegex(model.profile(q, k, v, mask)[-1].kernel, "_attention$")

    def test_weight_only_layers_stay_quantized(self):
        side = 2048  # 4 MiB of weights, which as float32 would be 16
        tensors = [
            *float_tensors((1, side)),
            tm.tensor((side, side), buffer=1, scale=[0.5], zero_point=[0]),
            *float_tensors((side, side), (1, side)),
        ]
        operators = [tm.operator([1], [2]), tm.operator([0, 2], [3], code_index=1)]
        codes = [tm.builtin(DEQUANTIZE), tm.builtin(FULLY_CONNECTED)]
        content = tm.model(codes, tensors, operators, buffers=[tm.buffer("b", b"\3" * side**2)])
        model = qexact.Model(content, memory_limit=12 << 20)
        assert_array_equal(model(np.ones((1, side), np.float32)), np.full((1, side), 1.5 * side))

    def test_a_cache_is_updated_in_place(self):
        for backend in qexact.backends():
            model, cache = qexact.Model(cache_update(), backend=backend), floats(2000, 4)
            expected, doubled = cache.copy(), np.empty_like(cache)
            for position in (0, 1, 1999):
                expected[position] = token = floats(1, 4)
                model.run(cache, token, np.array([position, 0], np.int32), out=[cache, doubled])
                assert_array_equal(cache, expected, backend)
                assert_array_equal(doubled, 2 * expected, backend)

    def test_any_other_overlap_is_refused(self):
        room, rest = floats(2001, 4), (floats(1, 4), np.zeros(2, np.int32))
        cache, other = room[:-1], floats(2000, 4)
        for content, out in [
            (cache_update(reads_old_cache=True), [cache, other]),
            (cache_update(), [other, cache]),
            (cache_update(), [room[1:], other]),
        ]:
            with self.assertRaisesRegex(qexact.InvalidError, "overlaps input 0"):
                qexact.Model(content).run(cache, *rest, out=out)


if __name__ == "__main__":
    unittest.main()
