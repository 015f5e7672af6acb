"""Arrays as inputs: their shapes and their files. Usage: test_cli_arrays.py QEXACT"""

import math
import zlib

from support import tiny_model as tm
from support.command import DIGITS, CommandTest, load, main, npy, npy_bytes, reshape

MODEL = DIGITS / "model.tflite"


def add(shape):
    tensors = [tm.tensor(shape)] * 3
    return tm.model([tm.builtin(tm.ADD)], tensors, [tm.operator([0, 1], [2])], inputs=[0, 1])


class Batches(CommandTest):
    def test_every_form_gives_the_references_answers(self):
        path = DIGITS / "heldout" / "input_0.npy"
        (count, *sample), pixels = load(path)
        shape, scores = load(DIGITS / "heldout" / "output_0.npy")
        for mode in ([], ["--stream"]):
            self.assertEqual(self.output(MODEL, path, *mode), (shape, scores))
            in_place = npy([count, *sample[1:]], pixels)
            self.assertEqual(self.output(MODEL, in_place, *mode), ((count, 10), scores))

    def test_a_batch_of_one_keeps_its_axis(self):
        self.assertEqual(self.output(reshape([1, 2], [1, 2]), npy([1, 1, 2]))[0], (1, 1, 2))

    def test_an_output_without_a_leading_1_gains_an_axis(self):
        self.assertEqual(self.output(reshape([1, 4], [2, 2]), npy([3, 4]))[0], (3, 2, 2))

    def test_free_sizes_come_from_the_input(self):
        model = reshape([1, 2, 3], [-1], signature=[1, -1, 3])
        self.assertEqual(self.output(model, npy([1, 5, 3]))[0], (15,))
        self.assertEqual(self.output(model, npy([2, 1, 5, 3]))[0], (2, 15))
        self.fails("expected int8 [1, ?, 3]", "run", model, npy([1, 5, 4]))

    def test_a_free_leading_axis_is_a_size_before_it_is_a_batch(self):
        data = npy([3, 2], range(6))
        flexible, rigid = (reshape([1, 2], to, signature=[-1, 2]) for to in ([-1], [1, 1, 2]))
        self.assertEqual(self.output(flexible, data), ((6,), [*range(6)]))
        self.assertEqual(self.output(flexible, data, "--stream"), ((3, 2), [*range(6)]))
        self.assertEqual(self.output(rigid, data), ((3, 1, 2), [*range(6)]))

    def test_a_size_that_an_operator_rejects(self):
        self.fails("RESHAPE", "run", reshape([1, 2], [2], signature=[1, -1]), npy([1, 3]))

    def test_inputs_must_agree(self):
        model, pair = add([1, 2]), npy([2, 2], [1, 2, 3, 4])
        self.assertEqual(self.output(model, pair, pair), ((2, 2), [2, 4, 6, 8]))
        self.fails("file3: expected 2 samples, as in file2, got 3", "run", model, pair, npy([3, 2]))
        self.fails("expected 2 samples, as in file2, got 1", "run", model, pair, npy([1, 2]))

    def test_checksums_cover_all_samples(self):
        self.qexact("run", reshape([1, 2], [2]), npy([3, 2], range(6)), "--checksums", "sums")
        row = (self.folder / "sums").read_text().splitlines()[1]
        self.assertEqual(row, f"0\tRESHAPE\t1\t{zlib.crc32(bytes(range(6))):08x}")


class Npy(CommandTest):
    def test_versions_and_orders(self):
        model, values = reshape([2, 3, 4], [-1], tm.INT32), [i * 66051 for i in range(24)]
        columns = [values[i * 12 + j * 4 + k] for k in range(4) for j in range(3) for i in range(2)]
        for version in (1, 2, 3):
            for descr in ("<i4", ">i4"):
                for fortran, stored in ((False, values), (True, columns)):
                    data = npy([2, 3, 4], stored, descr, fortran, version)
                    self.assertEqual(self.output(model, data), ((24,), values))

    def test_headers_from_other_writers(self):
        header = '{"shape":(1L,2L,),"fortran_order":False,"descr":"i1"}'
        self.assertEqual(self.output(reshape([1, 2], [2]), npy_bytes(header, b"\1\2"))[1], [1, 2])

    def test_scalars_and_large_arrays(self):
        self.assertEqual(self.output(reshape([], []), npy([], [7])), ((), [7]))
        values = [*range(100)] * 30000
        self.assertEqual(self.output(reshape([3000000], [-1]), npy([3000000], values))[1], values)

    def test_floats_are_quantized(self):
        model = reshape([5], [5], zero_points=[3])
        for descr in ("<f2", "<f4", ">f4", "<f8"):
            data = npy([5], [0, 0.25, -0.25, 0.7, 62.5], descr)
            self.assertEqual(self.output(model, data)[1], [3, 4, 2, 4, 127])
        self.assertIn("float64 quantized to int8", self.qexact("run", model, data).stdout)
        wide = npy([5], [0, 255, -math.inf, 0, 0], "<f4")
        self.assertIn("clipped 2 values", self.qexact("run", model, wide, warns=True).stderr)
        self.fails("element 1 is NaN", "run", model, npy([5], [0, math.nan, 0, 0, 0], "<f4"))
        self.assertEqual(
            self.output(reshape([1], [1], tm.FLOAT32), npy([1], [0.5], "<f8"))[1], [0.5]
        )
        self.fails(
            "expected int32 [1], got float32",
            "run",
            reshape([1], [1], tm.INT32),
            npy([1], [1], "<f4"),
        )

    def test_raw_bytes(self):
        model = reshape([1, 2], [1, 2], tm.INT16)
        self.assertEqual(
            self.output(model, self.write("a.bin", b"\x93\0\0\1")), ((1, 2), [147, 256])
        )
        self.assertEqual(self.output(model, self.write("b.BIN", bytes(12)))[0], (3, 1, 2))
        message = "expected 4 bytes for int16 [1, 2], or a multiple for a batch, got 5"
        self.fails(message, "run", model, self.write("c.bin", bytes(5)))
        self.fails("the ending .bin", "run", model, bytes(4))
        self.fails("unzip it", "run", model, self.write("d.npz", b"PK\3\4" + bytes(20)))

    def test_every_truncation_is_refused(self):
        model, data = reshape([1, 2], [2]), npy([1, 2])
        for length in range(len(data)):
            self.fails("file2: ", "run", model, data[:length])

    def test_bad_files(self):
        def headed(descr="'|i1'", shape="(1, 2)"):
            return npy_bytes(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")

        for message, data in [
            ("version 1, 2 or 3, got 4.0", npy([1, 2], version=4)),
            ("expected 2 bytes of data for int8 [1, 2], got 1", headed() + b"x"),
            ("expected 2 bytes of data for int8 [1, 2], got more", headed() + b"xyz"),
            ("got 0", headed(shape=f"({2**30},)")),
            ("too large", headed(shape=f"({2**31}, {2**31}, {2**31})")),
            ("at most 9 axes, got 10", headed(shape=str((1,) * 10))),
            ("got the type '|O'", headed("'|O'")),
            ("plain array", headed("[('x', '<i4')]")),
            ("plain array", headed(shape="(-1, 2)")),
            ("plain array", headed(shape=f"({2**70},)")),
            ("plain array", npy_bytes("{'descr': '|i1', 'shape': (1, 2)}")),
            ("the limit is", b"\x93NUMPY\2\0\xff\xff\xff\xff"),
        ]:
            with self.subTest(message):
                self.fails(message, "run", reshape([1, 2], [2]), data)


if __name__ == "__main__":
    main()
