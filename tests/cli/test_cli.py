"""The qexact command, as a user meets it. Usage: test_cli.py QEXACT"""

import math
import zlib

from support import tiny_model as tm
from support.command import DIGITS, CommandTest, load, main, npy, npy_bytes, reshape

MODEL = DIGITS / "model.tflite"
SAMPLE = DIGITS / "case0" / "input_0.npy"
ANSWER = DIGITS / "case0" / "output_0.npy"


def add(shape):
    tensors = [tm.tensor(shape)] * 3
    return tm.model([tm.builtin(tm.ADD)], tensors, [tm.operator([0, 1], [2])], inputs=[0, 1])


class Usage(CommandTest):
    def test_help_names_every_command_and_option(self):
        common = ["--backend", "--threads", "--reference"]
        expected = {
            "run": ["-o", "--stream", "--checksums", *common],
            "bench": ["--batch", "--layers", "--seconds", "--json", *common],
            "eval": ["--labels", "--results", "--batch", "--mean", *common],
            "diff": ["--against", "--html", "--stream", *common],
            "inspect": ["--json", "--signature"],
            "backends": ["--help"],
        }
        for command, options in expected.items():
            self.assertIn(f"  {command} ", self.qexact("--help").stdout)
            text = self.qexact(command, "--help").stdout
            for option in options:
                self.assertIn(option, text.partition("Options:")[2])

    def test_version(self):
        self.assertRegex(self.qexact("--version").stdout, r"^qexact \d+\.\d+\.\d+\n$")

    def test_wrong_usage_exits_with_2(self):
        run = ["run", MODEL, SAMPLE]
        for message, words in [
            ("Usage", []),
            ("no command 'walk'", ["walk"]),
            ("needs a model", ["run"]),
            ("expected 1 input file, got 0", ["run", MODEL]),
            ("no option '--json'", [*run, "--json"]),
            ("-o needs a value", [*run, "-o"]),
            ("takes no value", [*run, "--stream=yes"]),
            ("from 1 to 256", [*run, "--threads", "0"]),
            ("from 1 to 256", [*run, "--threads", "257"]),
            ("from 1 to 256", [*run, "--threads", "-1"]),
            ("from 1 to 256", [*run, "--threads", "2x"]),
            ("abacus", [*run, "--backend", "abacus"]),
            ("tflite, litert or tflm", [*run, "--reference", "onnx"]),
            ("stretch, crop or pad", [*run, "--fit", "fill"]),
            ("--crop needs", [*run, "--crop", "87.5"]),
            ("as in 640x480", [*run, "--size", "224"]),
            ("--mean needs", [*run, "--mean", "1,2"]),
            ("--mean needs", [*run, "--mean", "1,2,3,4"]),
            ("--std needs a number above 0", [*run, "--std", "0"]),
            ("eval needs a folder", ["eval", MODEL]),
            ("diff needs --against", ["diff", MODEL]),
            ("not 'abacus'", ["diff", MODEL, "--against", "abacus"]),
            ("--batch needs", ["bench", MODEL, "--batch", "9" * 30]),
            ("--seconds needs", ["bench", MODEL, "--seconds", "nan"]),
            ("unexpected argument", ["inspect", MODEL, SAMPLE]),
            ("unexpected argument", ["backends", "all"]),
        ]:
            with self.subTest(words):
                self.fails(message, *words, status=2)

    def test_options_go_anywhere_before_two_dashes(self):
        (self.folder / "-x.npy").write_bytes(SAMPLE.read_bytes())
        words = ["--threads=3", MODEL, "--reference", "tflite", "--", "-x.npy"]
        self.assertIn("3 threads", self.qexact("run", *words).stdout)

    def test_a_back_end_of_another_machine_is_not_wrong_usage(self):
        here = self.qexact("backends").stdout
        absent = next(name for name in ("avx2", "neon") if f"\n{name} " not in here)
        self.fails("this machine has portable", "run", MODEL, SAMPLE, "--backend", absent)


class Run(CommandTest):
    def test_every_backend_writes_the_references_files(self):
        names = [line.split()[0] for line in self.qexact("backends").stdout.splitlines()]
        self.assertEqual(names[0], "portable")
        for name in names:
            out = self.folder / name / "new"
            words = ["-o", out, "--checksums", out / "tensors.tsv", "--backend", name]
            self.assertEqual(self.qexact("run", MODEL, SAMPLE, *words).stdout, "")
            self.assertEqual({p.name for p in out.iterdir()}, {"output_0.npy", "tensors.tsv"})
            for path in out.iterdir():
                self.assertEqual(path.read_bytes(), (DIGITS / "case0" / path.name).read_bytes())

    def test_summary_ranks_the_classes(self):
        scores = load(ANSWER)[1]
        best = sorted(range(10), key=lambda digit: -scores[digit])[:5]
        lines = self.qexact("run", MODEL, SAMPLE, "--backend", "portable").stdout.splitlines()
        self.assertIn("int8 [1, 10]", lines[0])
        self.assertEqual(
            [line.split() for line in lines[1:6]],
            [["class", str(digit), f"{(scores[digit] + 128) / 256:.4f}"] for digit in best],
        )
        self.assertRegex(lines[6], r"portable, \d+ threads?: \d+\.\d+ ms")

    def test_summary_of_a_batch(self):
        text = self.qexact("run", reshape([1, 2], [1, 2]), npy([12, 2], [1, 4] * 12)).stdout
        self.assertIn("sample 9: class 1 (2.0000), class 0 (0.5000)\n  and 2 more", text)
        self.assertIn("for 12 samples", text)

    def test_summary_of_other_outputs(self):
        text = self.qexact("run", reshape([1, 4], [2, 2]), npy([1, 4], [1, 2, 3, -4])).stdout
        self.assertIn("dequantized: 0.5 1 1.5 -2\n", text)
        text = self.qexact("run", reshape([1], [1], tm.INT32), npy([1], [2**31 - 1], "<i4")).stdout
        self.assertIn("values: 2147483647\n", text)

    def test_unusable_files_are_named(self):
        self.fails("absent.tflite: cannot open", "run", "absent.tflite", SAMPLE)
        self.fails("absent.npy: cannot open", "run", MODEL, "absent.npy")
        self.fails("input_0.npy: not a .tflite model", "run", SAMPLE, SAMPLE)
        self.fails("model.tflite: not a .npy file", "run", MODEL, MODEL)
        self.fails("expected 1 input file, got 2", "run", MODEL, SAMPLE, SAMPLE)

    def test_wrong_inputs_say_what_was_expected(self):
        model = reshape([1, 4], [4])
        self.fails("expected int8 [1, 4], got uint8 [1, 4]", "run", model, npy([1, 4], descr="|u1"))
        self.fails("[1, 4] or a batch of those, got int8 [1, 5]", "run", model, npy([1, 5]))
        self.fails("got int8 []", "run", model, npy([]))
        self.fails("holds no samples", "run", model, npy([0, 1, 4]))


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


class State(CommandTest):
    def counter(self):
        """Adds its input to a variable that starts at 10, and gives the sum."""
        codes = [tm.CALL_ONCE, tm.VAR_HANDLE, tm.READ_VARIABLE, tm.ADD, tm.ASSIGN_VARIABLE]
        name = {1: tm.vector("B", b"total")}
        handle = tm.operator([], [1], tm.VAR_HANDLE_OPTIONS, name, code_index=1)
        nodes = [
            tm.operator([], [], tm.CALL_ONCE_OPTIONS, {0: tm.scalar("i", 1)}),
            handle,
            tm.operator([1], [2], code_index=2),
            tm.operator([0, 2], [3], code_index=3),
            tm.operator([1, 3], [], code_index=4),
        ]
        value, resource = tm.tensor([1, 1]), tm.tensor([], tm.RESOURCE)
        assign = tm.operator([1, 0], [], code_index=4)
        start = tm.subgraph([tm.tensor([1, 1], buffer=1), resource], [handle, assign], [], [])
        return tm.model(
            [*map(tm.builtin, codes)],
            [value, resource, value, value],
            nodes,
            buffers=[tm.buffer("b", [10])],
            subgraphs=[start],
        )

    def test_steps_share_state_and_samples_do_not(self):
        run = [self.counter(), npy([3, 1, 1], [1, 2, 3])]
        for words in ([], ["--checksums", "sums"], ["--dump", "dump"]):
            self.assertEqual(self.output(*run, *words)[1], [11, 12, 13])
            self.assertEqual(self.output(*run, *words, "--stream")[1], [11, 13, 16])
        self.assertEqual(load(self.folder / "dump" / "tensor_2.npy"), ((3, 1, 1), [10, 11, 13]))
        self.qexact("diff", run[0], "--against", "dump", "--stream")
        self.qexact("diff", run[0], "--against", "dump", status=3)

    def test_checksums_of_operators_without_bytes(self):
        self.qexact("run", self.counter(), npy([1, 1], [1]), "--checksums", "sums")
        rows = [line.split("\t")[1:] for line in (self.folder / "sums").read_text().splitlines()]
        self.assertEqual(rows[1:3], [["CALL_ONCE", "-", "-"], ["VAR_HANDLE", "1", "-"]])
        self.assertEqual(rows[4], ["ADD", "3", f"{zlib.crc32(bytes([11])):08x}"])

    def test_inspect(self):
        found = self.json("inspect", self.counter())
        self.assertEqual(found["variables"], [{"name": "total", "type": "int8", "shape": [1, 1]}])
        self.assertEqual(
            (found["has_state"], self.json("inspect", MODEL)["has_state"]), (True, False)
        )
        self.assertRegex(self.qexact("inspect", self.counter()).stdout, r"State\n +0  total\n")


class Choices(CommandTest):
    def test_signatures(self):
        tensors = [tm.tensor([2])] * 2
        double, same = tm.operator([0, 0], [1]), tm.operator([0, 2], [1])
        model = tm.model(
            [tm.builtin(tm.ADD)],
            tensors,
            [double],
            buffers=[tm.buffer("b", [0, 0])],
            subgraphs=[tm.subgraph([*tensors, tm.tensor([2], buffer=1)], [same], outputs=[1])],
            signatures=[tm.signature_def(b"same", 1, {b"x": 0}, {b"y": 1})],
        )
        data = npy([2], [3, 4])
        self.assertEqual(self.output(model, data)[1], [6, 8])
        self.assertEqual(self.output(model, data, "--signature", "same")[1], [3, 4])
        self.fails("other", "run", model, data, "--signature", "other")
        found = self.json("inspect", model, "--signature", "same")
        self.assertEqual(found["operators"][0]["inputs"], [0, 2])
        listed = {"name": "same", "subgraph": 1, "inputs": ["x"], "outputs": ["y"]}
        self.assertEqual(found["signatures"], [listed])
        self.assertIn("same(x) -> (y), subgraph 1", self.qexact("inspect", model).stdout)

    def test_references(self):
        """TFLite Micro looks up every row of a table with the first row's scale."""
        table = tm.tensor([2, 1], buffer=1, scales=[0.5, 2], zero_points=[0, 0])
        model = tm.model(
            [tm.builtin(tm.EMBEDDING_LOOKUP)],
            [tm.tensor([1], tm.INT32), table, tm.tensor([1, 1], tm.FLOAT32)],
            [tm.operator([0, 1], [2])],
            buffers=[tm.buffer("b", [1, 3])],
        )
        run = [model, npy([1], [1], "<i4")]
        for name, answer in [("tflite", 6), ("litert", 6), ("tflm", 1.5)]:
            self.assertEqual(self.output(*run, "--reference", name)[1], [answer])
        first = self.json("diff", *run, "--against", "tflm", status=3)["first"]
        self.assertEqual((first["op"], first["largest_error"]), ("EMBEDDING_LOOKUP", 4.5))

        self.assertTrue(self.json("inspect", model)["computes_in_float"])
        self.assertIn("computes in float32", self.qexact("inspect", model).stdout)
        self.assertNotIn("float32", self.qexact("inspect", MODEL).stdout)


class Bench(CommandTest):
    def bench(self, *words):
        return self.json("bench", *words, "--seconds", "0.01")

    def test_json(self):
        found = self.bench(MODEL, "--backend", "portable", "--threads", "2")
        self.assertEqual([found[k] for k in ("backend", "threads", "batch")], ["portable", 2, 1])
        for key in ("device", "median_ms", "load_ms", "arena_bytes"):
            self.assertTrue(found[key], key)
        self.assertTrue(found["min_ms"] <= found["median_ms"] <= found["max_ms"])

    def test_batches(self):
        three = npy([3, 1, 8, 8, 1])
        for batch, words in [(4, ["--batch", 4]), (3, [three]), (7, [three, "--batch", 7])]:
            found = self.bench(MODEL, *words)
            self.assertEqual(found["batch"], batch)
            rate = 2e-6 * found["macs"] * batch / found["median_ms"]
            self.assertAlmostEqual(found["gops"] / rate, 1, places=3)

    def test_layers(self):
        found, described = self.bench(MODEL, "--layers"), self.json("inspect", MODEL)
        self.assertEqual(
            [(layer["op"], layer["macs"]) for layer in found["layers"]],
            [(node["op"], node["macs"]) for node in described["operators"]],
        )
        self.assertGreater(found["layers"][0]["gops"], 0)
        text = self.qexact("bench", MODEL, SAMPLE, "--layers", "--seconds", "0.01").stdout
        self.assertRegex(text, r"0  CONV_2D +\[1, 8, 8, \d+\] +[\d.]+ +[\d.]+% +[\d.]+\n")
        self.assertRegex(text, r"median +[\d.]+ ms")


class Inspect(CommandTest):
    def test_a_model_that_runs(self):
        found = self.json("inspect", MODEL)
        self.assertEqual((found["runnable"], found["unsupported"]), (True, []))
        self.assertEqual(found["inputs"][0]["shape"], [1, 8, 8, 1])
        self.assertEqual(found["outputs"][0]["quantization"], {"scale": 2**-8, "zero_point": -128})
        self.assertEqual(found["macs"], sum(node["macs"] for node in found["operators"]))
        text = self.qexact("inspect", MODEL).stdout
        self.assertIn("scale 0.00390625, zero point -128", text)
        self.assertIn(f"{found['macs']} MACs, with an arena of {found['arena_bytes']} bytes", text)

    def test_a_model_that_cannot_run(self):
        codes = [tm.custom(b"first-op"), tm.builtin(tm.ADD), tm.custom(b"second-op")]
        nodes = [tm.operator([i, i], [i + 1], code_index=i) for i in range(3)]
        model = tm.model(codes, [tm.tensor([2])] * 4, nodes)
        found = self.json("inspect", model)
        self.assertEqual((found["runnable"], found["arena_bytes"]), (False, None))
        self.assertEqual([node["index"] for node in found["unsupported"]], [0, 2])
        self.assertEqual(self.qexact("inspect", model).stdout.count("(unsupported)"), 2)
        for name in ("first-op", "second-op"):
            self.fails(name, "run", model, npy([2]))

    def test_names_cannot_break_json_or_steer_a_terminal(self):
        name = 'a"\\\x1b[2J\x9b\u202eé😀'
        raw = name.encode() + b"\xff\xe2\x82"
        tensors = [tm.tensor([1], name=raw), tm.tensor([1])]
        model = tm.model([tm.custom(raw)], tensors, [tm.operator([0], [1])])
        found = self.json("inspect", model)
        self.assertEqual(found["inputs"][0]["name"], name + "\ufffd" * 3)
        self.assertEqual(found["operators"][0]["op"], name + "\ufffd" * 3)
        refusal = self.qexact("run", model, npy([1]), status=1).stderr
        for text in (self.qexact("inspect", model).stdout, refusal):
            self.assertIn("\\x1b[2J\\xc2\\x9b\\xe2\\x80\\xaeé😀\\xff", text)
            self.assertNotIn("\x1b", text)


if __name__ == "__main__":
    main()
