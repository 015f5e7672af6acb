"""State through failures, Ctrl-C and forks, and signatures that share it."""

import copy
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import unittest

import numpy as np
import qexact
from common import COUNTER, DIGITS, FAULTS, in_child

FAILING = FAULTS / "failing_state.tflite"  # v += 1 + [10, 20, 30][x]
SHARED = FAULTS / "shared_variable.tflite"  # add: v += x; mul: v *= x; peek: v + x


def one(value):
    return np.array([value], np.int32)


def streams(count, value=0):
    return np.full((count, 1), value, np.int32)


def signatures(model):
    return [model.signature(name) for name in ("add", "mul", "peek")]


class Failures(unittest.TestCase):
    def test_a_failed_call_changes_nothing(self):
        for backend in qexact.backends():
            model = qexact.Model(FAILING, backend=backend)
            self.assertEqual(model(one(0)), 11)
            self.assertRaisesRegex(qexact.InvalidError, "GATHER", model, one(7))
            self.assertEqual([model(one(0)), model(one(1))], [22, 43])

    def test_nor_does_a_failure_late_in_a_batch_a_stream_or_a_trace(self):
        bad = streams(100)
        bad[-1] = 7
        model = qexact.Model(FAILING, threads=2)
        for call in (model, model.trace, model.profile):
            model.reset()
            model(streams(100))
            self.assertRaises(qexact.InvalidError, call, bad)
            self.assertEqual(set(model(streams(100)).flat), {22})
        model.reset()
        model(one(0))
        self.assertRaises(qexact.InvalidError, model.stream, bad)
        self.assertEqual(model(one(0)), 22)

    def test_a_first_call_that_fails_does_not_settle_the_batch(self):
        model = qexact.Model(FAILING)
        self.assertRaises(qexact.InvalidError, model, streams(3, 7))
        self.assertEqual(model(one(0)), 11)


class Interrupts(unittest.TestCase):
    def when_interrupted(self, handler, call, *arguments):
        """The handler runs for a signal that comes soon after the call has started."""
        self.addCleanup(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, handler))
        self.addCleanup(signal.setitimer, signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        return call(*arguments)

    def test_ctrl_c_stops_a_batch_part_way(self):
        for threads in (1, 2):
            model = qexact.Model(DIGITS / "model.tflite", backend="portable", threads=threads)
            images, out = np.zeros((400_000, 8, 8, 1), np.int8), np.ones((400_000, 10), np.int8)
            self.assertRaises(qexact.InvalidError, model.run, images, out=[])  # makes the session
            with self.assertRaises(KeyboardInterrupt):
                self.when_interrupted(
                    signal.default_int_handler, lambda m=model, x=images, y=out: m.run(x, out=[y])
                )
            self.assertEqual(out[0].tolist(), model(images[:1])[0].tolist())
            self.assertEqual(set(out[-1]), {1})

    def test_ctrl_c_leaves_the_state_as_it_was(self):
        model, many = qexact.Model(FAILING, threads=1), streams(4_000_000)
        model(many)
        with self.assertRaises(KeyboardInterrupt):
            self.when_interrupted(signal.default_int_handler, model, many)
        self.assertEqual(np.unique(model(many)).tolist(), [22])
        model.reset()
        model(one(0))
        with self.assertRaises(KeyboardInterrupt):
            self.when_interrupted(signal.default_int_handler, model.stream, many)
        self.assertEqual(model(one(0)), 22)

    def test_a_handler_may_pickle_the_model_but_not_change_it(self):
        model, many, saved = qexact.Model(FAILING, threads=1), streams(4_000_000), []
        model(many)

        def handler(*_):
            saved.append(pickle.dumps(model))
            self.assertRaisesRegex(qexact.InvalidError, "signal handler", model, many)

        self.assertEqual(np.unique(self.when_interrupted(handler, model, many)).tolist(), [22])
        self.assertEqual(np.unique(pickle.loads(saved[0])(many)).tolist(), [22])


class Forks(unittest.TestCase):
    def while_busy(self, work, check):
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                work()

        work()
        busy = threading.Thread(target=keep_busy)
        busy.start()
        try:
            return [(time.sleep(0.003), in_child(check))[1] for _ in range(8)]
        finally:
            stop.set()
            busy.join()

    def test_the_streams_of_a_batch_stay_in_step(self):
        model, x = qexact.Model(FAILING, threads=2), streams(20_000)
        found = self.while_busy(lambda: model(x), lambda: len(np.unique(model(x))))
        self.assertEqual(set(found), {1})

    def test_a_stream_is_one_call(self):
        model, steps = qexact.Model(FAILING), streams(1000)
        found = self.while_busy(lambda: model.stream(steps), lambda: int(model(one(0))[0]) % 11_000)
        self.assertEqual(set(found), {11})

    def test_the_child_has_every_signature_after_the_file_is_gone(self):
        path = self.enterContext(tempfile.TemporaryDirectory()) + "/model.tflite"
        shutil.copyfile(SHARED, path)
        model, interpreter = qexact.Model(path), qexact.Interpreter(path)
        os.truncate(path, 0)
        model(one(5))
        interpreter.get_signature_runner("add")(x0=one(7))

        def work():
            peek = interpreter.get_signature_runner("peek")
            return int(model.signature("mul")(one(3))[0]), int(peek(x0=one(0))["y0"][0])

        self.assertEqual(in_child(work), (15, 7))
        self.assertEqual(pickle.loads(pickle.dumps(model)).signature("peek")(one(0)), 5)


class Signatures(unittest.TestCase):
    def test_they_share_one_variable(self):
        for backend in qexact.backends():
            model = qexact.Model(SHARED, backend=backend)
            add, mul, peek = signatures(model)
            self.assertEqual([add(one(5)), mul(one(3)), peek(one(1))], [5, 15, 16])
            self.assertEqual([model(one(1)), peek.signature("mul")(one(2))], [16, 32])
            peek.reset()
            self.assertEqual([mul(one(3)), add(one(2)), peek(one(0))], [0, 2, 2])

    def test_each_sample_of_a_batch_has_its_own(self):
        add, mul, peek = signatures(qexact.Model(SHARED.read_bytes()))
        pair = np.array([[2], [3]], np.int32)
        add(pair)
        self.assertEqual(mul(pair).tolist(), [[4], [9]])
        self.assertRaisesRegex(qexact.InvalidError, r"batch of 2.*reset\(\)", peek, one(0))
        add.reset()
        self.assertEqual([peek(one(1)), add(one(4)), peek(one(0))], [1, 4, 4])

    def test_the_inputs_may_change_their_shapes(self):
        scale = qexact.Model(COUNTER, signature="scale")
        scale.signature("add")(np.array([[1, 2]], np.int32))
        for rows in (1, 3, 2, *range(4, 20), 1):
            self.assertEqual(scale(np.ones((rows, 2), np.int32)).tolist(), [[11, 22]] * rows)

    def test_two_models_share_nothing(self):
        first, second = qexact.Model(SHARED), qexact.Model(SHARED)
        self.assertEqual([first(one(1)), second(one(2))], [1, 2])
        self.assertRaisesRegex(qexact.InvalidError, "absent", first.signature, "absent")

    def test_pickled_together_they_go_on_sharing(self):
        add, mul, peek = signatures(qexact.Model(SHARED))
        add(one(5))
        stored = pickle.dumps([mul, peek])
        self.assertEqual(stored.count(SHARED.read_bytes()), 1)
        other_mul, other_peek = pickle.loads(stored)
        self.assertEqual([other_mul(one(3)), other_peek(one(0)), peek(one(0))], [15, 15, 5])
        self.assertEqual([copy.copy(mul)(one(2)), peek(one(0))], [10, 5])

    def test_a_pickle_keeps_what_it_has_not_used_yet(self):
        model = qexact.Model(SHARED)
        model(one(5))
        for _ in range(2):
            model = pickle.loads(pickle.dumps(model))
        self.assertEqual(model.signature("peek")(one(0)), 5)

    def test_the_interpreter_shares_them_too(self):
        interpreter = qexact.Interpreter(SHARED)
        mul, peek = (interpreter.get_signature_runner(name) for name in ("mul", "peek"))
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], one(5))
        for want in (15, 60):
            interpreter.invoke()
            mul(x0=one(3))
            self.assertEqual(peek(x0=one(0))["y0"], want)


if __name__ == "__main__":
    unittest.main()
