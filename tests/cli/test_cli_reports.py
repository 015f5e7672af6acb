"""qexact bench and qexact inspect. Usage: test_cli_reports.py QEXACT"""

from pathlib import Path

from support import tiny_model as tm
from support.command import DIGITS, CommandTest, main, npy

FAULTS = Path(__file__).resolve().parents[1] / "data" / "faults"
MODEL = DIGITS / "model.tflite"
SAMPLE = DIGITS / "case0" / "input_0.npy"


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
        for layer in found["layers"]:
            self.assertRegex(layer["kernel"], r"^\w+$")
        text = self.qexact("bench", MODEL, SAMPLE, "--layers", "--seconds", "0.01").stdout
        self.assertRegex(text, r"0  CONV_2D +\[1, 8, 8, \d+\] +[\d.]+ +[\d.]+% +[\d.]+  \w+\n")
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

    def test_notes_follow_the_reference(self):
        model = FAULTS / "sum_int8.tflite"
        (note,) = self.json("inspect", model)["notes"]
        self.assertEqual([note[key] for key in ("index", "op", "rule")], [0, "SUM", "int8_sum"])
        self.assertIn(f"(SUM), int8_sum: {note['text']}\n", self.qexact("inspect", model).stdout)
        self.assertEqual(self.json("inspect", model, "--reference", "litert")["notes"], [])
        self.assertEqual(self.json("inspect", MODEL)["notes"], [])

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
