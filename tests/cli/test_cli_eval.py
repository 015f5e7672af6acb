"""qexact eval. Usage: test_cli_eval.py QEXACT"""

import contextlib
import csv
import json
import os
import pty
import subprocess

from support.command import DIGITS, CommandTest, load, main, npy, reshape

# The model's scores are its input, so each sample's ranking is known.
MODEL = reshape([1, 7], [1, 7])
NAMES = ["ant", "bee", "猫", "dog, hound", "=1+1", "007", "sea lion"]


def ranking(*order):
    return npy([1, 7], [-order.index(c) if c in order else -100 for c in range(7)])


class Eval(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("labels.txt", "\n".join(NAMES))
        self.write("set/ant/1.npy", ranking(0))
        self.write("set/ant/deeper/2.npy", ranking(1, 2, 3, 4, 0))
        self.write("set/Sea_Lion/3.npy", ranking(4, 5, 0, 1, 2, 6))
        self.write("set/猫/4.bin", bytes([0, 0, 1, 0, 0, 0, 0]))

    def scores(self, *words, **how):
        found = self.json("eval", MODEL, *words, **how)
        return found["samples"], found["top1"], found["top5"]

    def test_folders_with_any_batch_and_threads(self):
        self.write("set/ant/.DS_Store", "")
        self.write("set/ant/Thumbs.db", "")
        self.write("set/README", "")
        for words in ([], ["--batch", 3, "--threads", 4], ["--batch", 1, "--threads", 1]):
            self.assertEqual(self.scores("set", "--labels", "labels.txt", *words), (4, 0.5, 0.75))
        text = self.qexact("eval", MODEL, "set", "--labels", "labels.txt").stdout
        self.assertIn("ignored   1 file of other kinds\ntop-1     50.00% (2)\n", text)
        self.assertRegex(text, r"top-5     75.00% \(3\)\nrate      [\d.]+ samples/s")

    def test_folders_without_labels(self):
        self.fails("a folder for each of 7 classes, got 3", "eval", MODEL, "set")
        for index, name in enumerate("ABCabcd"):
            self.write(f"sorted/{name}/x.npy", ranking(index))
        self.assertEqual(self.scores("sorted"), (7, 1, 1))
        self.write("numbered/5/x.npy", ranking(6))
        self.assertEqual(self.scores("numbered"), (1, 0, 0))
        self.assertEqual(self.scores("numbered", "--label-offset", 1), (1, 1, 1))
        self.fails("5: the folder's name is past", "eval", MODEL, "numbered", "--label-offset", 2)
        self.fails("a folder in it for each class", "eval", MODEL, "numbered/5")

    def test_a_table_as_a_spreadsheet_saves_it(self):
        self.needs_libcsv()
        table = "\ufeffMy test;\r\n\r\nLabel;Path\r\nant;ant\\1.npy\r\n;\r\n猫;猫/4.bin\r\n"
        table += 'dog;"ant/1.npy"\r\n1;ant/deeper/2.npy\r\n'
        path = self.write("set/list.csv", table)
        self.assertEqual(self.scores(path, "--labels", "labels.txt"), (4, 0.75, 1))
        self.fails("line 4: the label 'ant' is not a number", "eval", MODEL, path)
        self.fails("there are no samples", "eval", MODEL, b"path,label\n")

    def test_unreadable_files_are_reported_and_the_rest_go_on(self):
        self.write("set/ant/0.png", "")
        self.write("set/ant/5.npy", npy([2, 7]))
        os.mkfifo(self.folder / "set/ant/6.npy")
        words = ["set", "--labels", "labels.txt", "--results", "each.json", "--json"]
        result = self.qexact("eval", MODEL, *words, status=1)
        found = json.loads(result.stdout)
        self.assertEqual([found[key] for key in ("samples", "unreadable", "top1")], [4, 3, 0.5])
        rows = json.loads((self.folder / "each.json").read_text("utf-8"))
        errors = [row["error"] for row in rows if row["top1"] is None]
        self.assertEqual([f"qexact: {error}" for error in errors], result.stderr.splitlines())
        self.assertEqual(errors[0], "set/ant/0.png: the file is empty")
        self.assertEqual(
            errors[1], "set/ant/5.npy: expected one sample of int8 [1, 7], got int8 [2, 7]"
        )
        self.assertEqual(
            [rows[2][key] for key in ("path", "predicted_label", "top1")],
            ["set/ant/1.npy", "ant", True],
        )
        self.write("empty/0/x.npy", "")
        self.fails("no sample could be read", "eval", MODEL, "empty")

    def test_results_stay_text_in_a_spreadsheet(self):
        self.needs_libcsv()
        self.write('@"x".npy', ranking(4))
        table = b'"@""x"".npy",007\nset/ant/1.npy,3\n'
        self.scores(table, "--labels", "labels.txt", "--results", "each.csv")
        with (self.folder / "each.csv").open(encoding="utf-8-sig", newline="") as file:
            heading, first, second = csv.reader(file)
        self.assertEqual(heading[:4], ["index", "path", "label", "class"])
        self.assertEqual(first, ["0", '\'@"x".npy', "'007", "5", "'=1+1", "4", "0", "0", "0", ""])
        self.assertEqual(second[1:5], ["set/ant/1.npy", "dog, hound", "3", "ant"])

    def test_arrays(self):
        rows = [[int(c == best) for c in range(7)] for best in (1, 6, 3, 0, 2)]
        by_rows = [v for row in rows for v in row]
        by_columns = [row[c] for c in range(7) for row in rows]
        answers = [1, 6, 3, 0, 6]
        hot = [int(c == answer) for answer in answers for c in range(7)]
        for samples, classes in [
            (npy([5, 7], by_rows), npy([5], answers, "<i8")),
            (npy([5, 1, 7], by_columns, ">f8", fortran=True), npy([5, 1], answers, "<f4")),
            (npy([5, 7], by_rows, "<f4"), npy([5, 7], hot, "|u1")),
        ]:
            self.assertEqual(self.scores(samples, classes, "--batch", 2), (5, 0.8, 0.8))
        for message, words in [
            ("needs a second one", [samples]),
            ("as [5] or one-hot [5, 7], got [4]", [samples, npy([4])]),
            ("row 1: expected a class from 0 to 6, got 7", [samples, npy([5], [0, 7, 0, 0, 0])]),
            ("row 0 is not one-hot", [samples, npy([5, 7])]),
            ("expected 140 bytes of data", [samples[:-1], classes]),
            ("wrong shape", [npy([5, 6]), classes]),
        ]:
            self.fails(message, "eval", MODEL, *words)

    def test_the_digits_get_the_references_classes(self):
        (count, *_), scores = load(DIGITS / "heldout" / "output_0.npy")
        best = [max(range(10), key=lambda c: scores[i * 10 + c]) for i in range(count)]
        samples = DIGITS / "heldout" / "input_0.npy"
        found = self.json("eval", DIGITS / "model.tflite", samples, npy([count], best))
        self.assertEqual((found["samples"], found["top1"]), (count, 1))

    def test_the_report_says_how_labels_became_classes(self):
        for index, name in enumerate("abcdefg"):
            self.write(f"sorted/{name}/x.npy", ranking(index))
        for words, how in [
            (["sorted"], "assumed from the folders' sorted order: 'a' is class 0, and 'g' is 6"),
            (["set", "--labels", "labels.txt"], "names in the label file"),
            ([npy([1, 7]), npy([1]), "--label-offset", 1], "class numbers, where 0 is class 1"),
        ]:
            self.assertIn(f"labels    {how}", self.qexact("eval", MODEL, *words).stdout)
            self.assertIn(how, self.json("eval", MODEL, *words)["labels"])

    def test_labels_that_are_one_class_off_get_no_score(self):
        samples = npy([6, 7], [int(c == best) for best in range(1, 7) for c in range(7)])
        words = [samples, npy([6], range(6)), "--results", "each.csv"]
        self.fails("for 6 of 6 samples the best class is one above", "eval", MODEL, *words)
        self.assertFalse((self.folder / "each.csv").exists())
        self.assertEqual(self.scores(*words, "--label-offset", 1)[1], 1)
        self.assertEqual(self.scores(*words, "--label-offset", 0)[1], 0)
        self.fails("one below", "eval", MODEL, samples, npy([6], [2, 3, 4, 5, 6, 6]))

    def test_numbers_that_are_also_names(self):
        words = ["eval", MODEL, "numbered", "--labels", b"1\n2\n3\n4\n5\n6\n7\n"]
        self.write("numbered/1/x.npy", ranking(0))
        self.write("numbered/7/x.npy", ranking(6))
        self.assertEqual(self.json(*words)["top1"], 1)
        self.write("numbered/0/x.npy", ranking(0))
        self.fails("could be a name or a class's number", *words)

    def test_a_terminal_gets_a_progress_bar(self):
        line = [self.command, "eval", self.write("model", MODEL), "set", "--labels", "labels.txt"]
        ours, theirs = pty.openpty()
        subprocess.run(
            [*line, "--batch", "2"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=theirs,
            check=True,
        )
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while part := terminal.read(4096):
                shown += part
        self.assertRegex(shown, rb"(?s)^\r\[#{12} {12}\] 2/4, .*\r +\r$")


if __name__ == "__main__":
    main()
