"""What a model holds, and what it gives up before it reaches a limit."""

import contextlib
import subprocess
import tempfile
import tracemalloc
import unittest
from pathlib import Path

import numpy as np
import qexact
from common import BUILD, COUNTER, DIGITS, FAULTS, MODELS
from numpy.testing import assert_array_equal

FREE_LENGTH = FAULTS / "free_length.tflite"  # a dense layer with 1 MiB of weights
RESNET = MODELS / "mlperf_ic_resnet8"
MIB = 1 << 20


class Limits(unittest.TestCase):
    def test_every_length_fits_in_five_times_the_weights(self):
        model = qexact.Model(FREE_LENGTH, threads=2, memory_limit=5 * MIB)
        x = np.random.default_rng(0).integers(-3, 4, (1, 12, 1024), np.int8)
        want = qexact.Model(FREE_LENGTH, backend="portable")(x)
        for length in range(1, 13):
            assert_array_equal(model(x[:, :length]), want[:, :length], strict=True)

    def test_cached_shapes_give_way(self):
        """The limit has room for one shape's sessions, whatever those take, and not for two."""
        x = np.ones((1, 1, 1024), np.int8)

        def runs(limit, lengths):
            try:
                model = qexact.Model(FREE_LENGTH, threads=1, memory_limit=limit)
                return all(model(x.repeat(length, 1)).size for length in lengths)
            except MemoryError:
                return False

        limit = next(each for each in range(MIB, 8 * MIB, 1 << 15) if runs(each, [200]))
        self.assertTrue(runs(limit + (1 << 15), range(190, 201)))

    def test_state_outlasts_the_sessions_that_gave_way(self):
        def total_after(limit):
            add = qexact.Model(COUNTER, signature="add", threads=1, memory_limit=limit)
            for rows in range(1, 9):
                add(np.array([[1, 2]], np.int32))
                total = add.signature("scale")(np.ones((rows, 2), np.int32))
            return total[0].tolist()

        totals = []
        for limit in range(20_000, 1_000_000, 20_000):
            with contextlib.suppress(MemoryError):
                totals.append(total_after(limit))
        self.assertGreater(len(totals), 10)
        self.assertEqual(totals, [[18, 36]] * len(totals))

    def test_python_holds_no_copy_of_the_file(self):
        content = FREE_LENGTH.read_bytes()
        for source in (FREE_LENGTH, content):
            tracemalloc.start()
            held = qexact.Model(source), qexact.Interpreter(model_content=content)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            self.assertLess(peak, len(content) / 4, held)

    def test_a_callers_buffer_may_change_afterwards(self):
        content = bytearray((DIGITS / "model.tflite").read_bytes())
        model = qexact.Model(content)
        content[:] = bytes(len(content))
        got = model(np.load(DIGITS / "case0/input_0.npy"))
        assert_array_equal(got, np.load(DIGITS / "case0/output_0.npy"))


@unittest.skipUnless(RESNET.is_dir(), "there are no shared models")
class FreeLeadingAxis(unittest.TestCase):
    """As one tensor, 1,000 images would take an arena of 47 MiB."""

    def setUp(self):
        def repeated(kind):
            pair = [np.load(RESNET / case / f"{kind}_0.npy") for case in ("case0", "case1")]
            return np.concatenate(pair * 500)

        self.path, self.x, self.y = RESNET / "model.tflite", repeated("input"), repeated("output")

    def test_a_model(self):
        model = qexact.Model(self.path, threads=2, memory_limit=4 * MIB)
        assert_array_equal(model(self.x), self.y, strict=True)

    def test_an_interpreter_reports_the_whole_shapes(self):
        interpreter = qexact.Interpreter(self.path)
        (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.resize_tensor_input(x["index"], self.x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(x["index"], self.x)
        interpreter.invoke()
        self.assertEqual(interpreter.get_output_details()[0]["shape"].tolist(), [1000, 10])
        assert_array_equal(interpreter.get_tensor(y["index"]), self.y, strict=True)

    def test_the_command(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        np.save(folder / "x.npy", self.x)
        options = ["--threads", "2", "--memory-limit", "4M", "-o", folder / "out"]
        command = [BUILD / "qexact", "run", self.path, folder / "x.npy", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        assert_array_equal(np.load(folder / "out/output_0.npy"), self.y, strict=True)


if __name__ == "__main__":
    unittest.main()
