"""Files at and past the limits. Usage: test_file_limits.py QEXACT"""

from support import large_models
from support import tiny_model as tm
from support.command import CommandTest, main, npy


class Limits(CommandTest):
    def test_each_limit_is_named(self):
        for words, model in large_models.past_limits().items():
            if "steps" not in words:  # tests/graph/test_limits.c has that one, which takes longest
                with self.subTest(words):
                    self.fails(words, "bench", model, "--memory-limit", "900M")

    def test_tensors_that_share_a_buffer_share_its_memory(self):
        constant = tm.tensor([100_000], buffer=1)
        tensors = [tm.tensor([1]), *[constant] * 1000, tm.tensor([1])]
        buffers = [tm.buffer("b", [i % 100 for i in range(100_000)])]
        nodes = [tm.operator([0, 1000], [1001])]
        model = tm.model([tm.builtin(tm.ADD)], tensors, nodes, buffers=buffers)
        _, values = self.output(model, npy([1], [7]), "--memory-limit=4m")
        self.assertEqual(values, [7 + i % 100 for i in range(100_000)])

    def test_a_wide_graph_keeps_every_tensor(self):
        steps = [i % 3 - 1 for i in range(16)]
        inputs = npy([1, 16], range(16)), npy([1, 16], steps)
        _, values = self.output(large_models.wide(2000), *inputs, "--memory-limit=16M")
        sums = [x + i * step for i in range(1, 2000) for x, step in enumerate(steps)]
        self.assertEqual(values, [max(-128, min(127, each)) for each in sums])

    def test_a_bad_limit_is_wrong_usage(self):
        for size in ("0", "-1", "1T", "1MB", "M", "1.5G", "99999999999G"):
            self.fails("number of bytes", "run", "model", f"--memory-limit={size}", status=2)


if __name__ == "__main__":
    main()
