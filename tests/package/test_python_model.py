"""qexact.Model, against the reference's stored answers."""

import copy
import csv
import os
import pickle
import sys
import threading
import tracemalloc
import unittest
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import qexact
from common import COUNTER, DIGITS, FAULTS, MODELS, ROOT, in_child
from numpy.testing import assert_array_equal

PATH = DIGITS / "model.tflite"
IMAGE, SCORES = (np.load(DIGITS / "case0" / f"{name}_0.npy") for name in ("input", "output"))
IMAGES = np.load(DIGITS / "heldout/input_0.npy").reshape(-1, 8, 8, 1)
ANSWERS = np.load(DIGITS / "heldout/output_0.npy").reshape(-1, 10)
STEP = np.array([[1, 2]], np.int32)


def total(model, x=STEP):
    names = model.signatures["add"].outputs
    position = [each.index for each in model.outputs].index(names["total"])
    return model.run(x)[position].tolist()


class Calls(unittest.TestCase):
    def test_a_sample_on_every_cpu_back_end(self):
        for backend in qexact.backends().keys() - {"opencl"}:
            model = qexact.Model(PATH, backend=backend, threads=2)
            self.assertEqual((model.backend, model.threads), (backend, 2))
            assert_array_equal(model(IMAGE), SCORES, strict=True)

    def test_both_forms_of_batch(self):
        model = qexact.Model(PATH.read_bytes())
        for count in (*range(1, 12), 360):
            assert_array_equal(model(IMAGES[:count]), ANSWERS[:count], strict=True)
            assert_array_equal(model(IMAGES[:count, None]), ANSWERS[:count, None], strict=True)

    def test_any_layout_and_floats(self):
        model = qexact.Model(str(PATH))
        assert_array_equal(model(np.asfortranarray(IMAGES)), ANSWERS)
        assert_array_equal(model(IMAGES[::-3]), ANSWERS[::-3])
        (x,), (y,) = model.inputs, model.outputs
        for dtype in ("<f4", ">f8"):
            real = ((IMAGES.astype(float) - x.zero_point) * x.scale).astype(dtype)
            assert_array_equal(model(real), ANSWERS)
        assert_array_equal(y.dequantize(SCORES), (SCORES + 128.0) / 256)

    @unittest.skipUnless(sys.platform == "linux", "this counts threads in /proc")
    def test_converting_floats_starts_no_threads(self):
        def work():
            model = qexact.Model(PATH, threads=1)
            model.outputs[0].dequantize(model(IMAGE.astype(np.float32) * 0))
            return len(os.listdir("/proc/self/task"))

        self.assertEqual(in_child(work), 1)

    def test_nothing_is_copied(self):
        model, out = qexact.Model(PATH), np.empty_like(ANSWERS)
        frozen = np.frombuffer(IMAGES.tobytes(), np.int8).reshape(IMAGES.shape)
        model.run(frozen, out=[out])
        tracemalloc.start()
        (result,) = model.run(frozen, out=[out])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.assertIs(result, out)
        self.assertLess(peak, out.nbytes)
        assert_array_equal(out, ANSWERS)

    def test_every_layer(self):
        model = qexact.Model(PATH)
        trace, batch = model.trace(IMAGE), model.trace(np.stack([IMAGES[:1], IMAGE]))
        with (DIGITS / "case0/tensors.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertEqual([row["op"] for row in rows], [layer.op for layer in model.layers])
        for row, layer in zip(rows, model.layers, strict=True):
            values = trace[int(row["tensor"])]
            self.assertEqual(zlib.crc32(values), int(row["crc32"], 16))
            self.assertIs(trace[layer], values)
            self.assertIs(trace[layer.outputs[0].name], values)
            assert_array_equal(batch[layer][1], values, strict=True)

    def test_a_profile_names_each_kernel(self):
        model = qexact.Model(PATH, backend="portable")
        one, many = model.profile(IMAGE), model.profile(IMAGES)
        self.assertEqual([each.layer for each in one], list(model.layers))
        for each, of_many in zip(one, many, strict=True):
            self.assertEqual(of_many.macs, each.macs * len(IMAGES))
            if each.layer.op == "CONV_2D":
                weights, (y,) = each.layer.inputs[1], each.layer.outputs
                self.assertEqual(each.macs, np.prod(y.shape) * np.prod(weights.shape[1:]))
                self.assertTrue(each.kernel and of_many.seconds > 0)

    def test_notes_follow_the_reference(self):
        (note,) = qexact.Model(FAULTS / "sum_int8.tflite").notes
        self.assertEqual((note.index, note.op, note.rule), (0, "SUM", "int8_sum"))
        self.assertEqual(qexact.Model(FAULTS / "sum_int8.tflite", reference="litert").notes, ())
        self.assertEqual(qexact.Model(PATH).notes, ())

    def test_a_prepared_call_reads_its_inputs_in_place(self):
        images = IMAGES[:5].copy()
        prepared = qexact.Model(PATH).prepare(images)
        for first in (0, 5):
            images[...] = IMAGES[first : first + 5]
            prepared.run()
            assert_array_equal(prepared.outputs[0], ANSWERS[first : first + 5], strict=True)
        self.assertRaisesRegex(qexact.InvalidError, "not opencl", prepared.enqueue, [1], [2])
        self.assertRaisesRegex(qexact.InvalidError, "1 inputs", prepared.enqueue, [], [2])

    def test_threads_share_a_model(self):
        model = qexact.Model(PATH, threads=2)
        with ThreadPoolExecutor(4) as pool:
            assert_array_equal(np.concatenate(list(pool.map(model, IMAGES[:, None]))), ANSWERS)

    def test_a_run_releases_the_gil(self):
        model, images = qexact.Model(PATH, threads=1), np.tile(IMAGES, (20, 1, 1, 1))
        out, go, seen = np.empty((len(images), 10), np.int8), threading.Event(), []
        model.run(images, out=[out])
        other = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # so the other thread runs only if this one lets it
        other.start()
        go.set()
        self.assertTrue(any(model.run(images, out=[out]) and seen for _ in range(200)))
        other.join()

    def test_errors_name_their_cause(self):
        model = qexact.Model(PATH)
        for call, kind, words in (
            (lambda: qexact.Model(DIGITS / "absent"), FileNotFoundError, "absent"),
            (lambda: qexact.Model(5), TypeError, "a path or a model's bytes, got int"),
            (lambda: qexact.Model(b"not a model"), ValueError, "not a .tflite"),
            (lambda: qexact.Model(PATH, backend="tpu"), qexact.InvalidError, "tpu"),
            (lambda: qexact.Model(PATH, reference="x"), qexact.InvalidError, "tflm"),
            (lambda: qexact.Model(PATH, threads=-1), qexact.InvalidError, "threads is -1"),
            (lambda: qexact.Model(PATH, memory_limit=0), qexact.InvalidError, "memory_limit is 0"),
            (lambda: qexact.Model(PATH, signature="x"), qexact.InvalidError, "signature"),
            (lambda: model(), qexact.InvalidError, "takes 1 inputs"),
            (lambda: model(IMAGE.view(np.uint8)), qexact.InvalidError, "int8 .*, got uint8"),
            (
                lambda: model(IMAGE[:, :7]),
                qexact.InvalidError,
                r"expected int8 \[., 8.*got int8 \[1, 7, 8, 1\]",
            ),
            (lambda: model.run(IMAGE, out=[ANSWERS]), qexact.InvalidError, r"int8\[1, 10\]"),
            (
                lambda: model.run(IMAGE, out=[IMAGE.reshape(1, -1)[:, :10]]),
                qexact.Error,
                "overlaps",
            ),
        ):
            self.assertRaisesRegex(kind, words, call)

    def test_a_memory_limit_is_for_one_model(self):
        models = [qexact.Model(PATH, threads=1, memory_limit=500_000) for _ in range(20)]
        for each in [*models, pickle.loads(pickle.dumps(models[0]))]:
            assert_array_equal(each(IMAGES), ANSWERS)
        with self.assertRaisesRegex(MemoryError, "the memory limit is 20000 bytes"):
            qexact.Model(PATH, threads=1, memory_limit=20_000)(IMAGE)


class State(unittest.TestCase):
    def test_state_lasts_until_it_is_reset(self):
        model = qexact.Model(COUNTER, signature="add")
        self.assertTrue(model.has_state)
        self.assertEqual(total(model), [[11, 22]])
        self.assertEqual(
            model.trace(STEP)[model.signatures["add"].outputs["total"]].tolist(), [[12, 24]]
        )
        self.assertIn([[[13, 26]], [[14, 28]]], [y.tolist() for y in model.stream([STEP, STEP])])
        pair = np.array([[1, 1], [5, 5]], np.int32)
        self.assertRaisesRegex(qexact.InvalidError, r"reset\(\)", model, pair)
        model.reset()
        total(model, pair)
        self.assertEqual(total(model, pair), [[12, 22], [20, 30]])

    def test_state_is_shared_by_every_layout_of_the_same_shape(self):
        model, strided = qexact.Model(COUNTER, signature="add"), STEP.repeat(2, 1)[:, ::2]
        for first, second in ((STEP, strided), (strided, STEP)):
            self.assertEqual([total(model, first), total(model, second)], [[[11, 22]], [[12, 24]]])
            model.reset()

    def test_pickles_hold_options_and_state(self):
        again = pickle.loads(pickle.dumps(qexact.Model(PATH, backend="portable", reference="tflm")))
        self.assertEqual((again.backend, again.reference), ("portable", "tflm"))
        assert_array_equal(again(IMAGES), ANSWERS)
        model = qexact.Model(COUNTER, signature="add")
        total(model)
        for each in (pickle.loads(pickle.dumps(model)), copy.copy(model), model):
            self.assertEqual(total(each), [[12, 24]])
            each.reset()
            self.assertEqual(total(pickle.loads(pickle.dumps(each))), [[11, 22]])

    def test_the_first_format_of_pickle_still_opens(self):
        model = pickle.loads((ROOT / "tests/data/python/counter_format_1.pickle").read_bytes())
        self.assertEqual(total(model), [[12, 24]])

    def test_a_forked_child_goes_on(self):
        model, counter = qexact.Model(PATH, threads=2), qexact.Model(COUNTER, signature="add")
        interpreter = qexact.Interpreter(PATH, num_threads=2)
        interpreter.allocate_tensors()
        interpreter.invoke()
        interpreter.set_tensor(model.inputs[0].index, IMAGE)
        total(counter)
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                model(IMAGES)

        def work():
            interpreter.invoke()
            scores = interpreter.get_tensor(model.outputs[0].index)
            return model(IMAGES).tolist(), scores.tolist(), total(counter)

        busy = threading.Thread(target=keep_busy)
        busy.start()
        answers = [in_child(work) for _ in range(5)]
        stop.set()
        busy.join()
        self.assertEqual(answers, [(ANSWERS.tolist(), SCORES.tolist(), [[12, 24]])] * 5)
        self.assertEqual(total(counter), [[12, 24]])

    def test_a_forked_child_is_refused_opencl(self):
        def work():
            try:
                return qexact.Model(PATH, backend="opencl")
            except qexact.DeviceError as error:
                return str(error)

        qexact.backends()
        self.assertIn("spawn", in_child(work))


@unittest.skipUnless(MODELS.is_dir(), "there are no shared models")
class SharedModels(unittest.TestCase):
    def test_integer_models(self):
        with (MODELS / "manifest.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        for row in rows:
            if row["name"].startswith("refuse"):
                self.assertRaises(
                    qexact.UnsupportedError, qexact.Model, MODELS / row["name"] / "model.tflite"
                )
            elif "int" in row["activation_type"]:
                with self.subTest(row["name"]):
                    self.check(MODELS / row["name"])

    def check(self, folder):
        model = qexact.Model(folder / "model.tflite")
        for case, call in ((folder / "case1", model.run), (folder / "stream", model.stream)):
            if case.is_dir():
                model.reset()
                outputs = call(
                    *(np.load(case / f"input_{i}.npy") for i in range(len(model.inputs)))
                )
                for i, output in enumerate(outputs):
                    assert_array_equal(output, np.load(case / f"output_{i}.npy"), strict=True)


if __name__ == "__main__":
    unittest.main()
