"""Sizes that depend on data, and --shape. Usage: test_cli_sizes.py QEXACT"""

from support import tiny_model as tm
from support.command import CommandTest, load, main, npy, reshape
from support.sized_models import MEAN_PLACE, NONZERO, SLICE_BY_INPUT

SIX = npy([6], range(10, 16), "<i4")


class Sizes(CommandTest):
    def test_an_input_decides_a_shape(self):
        for size, answer in [(2, [11, 12]), (0, []), (-1, [11, 12, 13, 14, 15])]:
            found = self.output(SLICE_BY_INPUT, SIX, npy([1], [size], "<i4"))
            self.assertEqual(found, ((len(answer),), answer))
        self.fails("SLICE", "run", SLICE_BY_INPUT, SIX, npy([1], [6], "<i4"))

    def test_such_a_model_can_run_but_needs_that_input(self):
        self.assertTrue(self.json("inspect", SLICE_BY_INPUT)["runnable"])
        self.fails("the value of input 1 decides a shape", "bench", SLICE_BY_INPUT)

    def test_samples_must_agree_on_it(self):
        twice, sizes = npy([2, 6], range(12), "<i4"), npy([2, 1], [2, 2], "<i4")
        self.assertEqual(self.output(SLICE_BY_INPUT, twice, sizes), ((2, 2), [1, 2, 7, 8]))
        self.fails(
            "input 1 decides a shape", "run", SLICE_BY_INPUT, twice, npy([2, 1], [2, 3], "<i4")
        )

    def test_a_list_has_its_true_length(self):
        self.assertEqual(self.output(NONZERO, npy([5], [0, 7, 0, 0, -1], "<i4")), ((2, 1), [1, 4]))
        self.assertEqual(self.output(NONZERO, npy([5], None, "<i4")), ((0, 1), []))

    def test_the_lists_of_a_batch_are_padded_and_their_lengths_are_printed(self):
        both = npy([2, 5], [0, 7, 0, 0, 1, 0, 0, 3, 0, 0], "<i4")
        printed = self.qexact("run", NONZERO, both, "-o", "out").stdout
        self.assertIn("sample 0: int64 [2, 1]", printed)
        self.assertIn("sample 1: int64 [1, 1]", printed)
        self.assertEqual(load(self.folder / "out/output_0.npy")[1], [1, 4, 0, 0, 0, 2, 0, 0, 0, 0])

    def test_an_operator_that_would_see_the_padding_is_refused(self):
        self.fails(
            "MEAN: the length of input 0 is not known", "run", MEAN_PLACE, npy([5], None, "<i4")
        )


class Shapes(CommandTest):
    """The file's own shape, [1, 1], is only a placeholder."""

    MODEL = reshape([1, 1], [-1, 4], tm.INT8, signature=[1, -1])

    def test_a_placeholder_does_not_make_a_model_unable_to_run(self):
        self.assertTrue(self.json("inspect", self.MODEL)["runnable"])
        self.assertIn(
            "can run, given real inputs or --shape", self.qexact("inspect", self.MODEL).stdout
        )

    def test_inspect_and_bench_take_a_shape(self):
        self.assertIsNone(self.json("inspect", self.MODEL, "--shape", "1,8")["error"])
        self.assertFalse(self.json("inspect", self.MODEL, "--shape", "1,7")["runnable"])
        found = self.json("bench", self.MODEL, "--shape=0=1x12", "--seconds=0.01", "--layers")
        self.assertEqual(found["layers"][0]["shape"], [3, 4])

    def test_a_bad_shape_is_wrong_usage(self):
        for text, words in [
            ("1,,2", "sizes, as in"),
            ("a", "sizes, as in"),
            ("3=1", "does not exist"),
        ]:
            self.fails(words, "inspect", self.MODEL, "--shape", text, status=2)


if __name__ == "__main__":
    main()
