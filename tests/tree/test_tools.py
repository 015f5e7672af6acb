"""The tools that keep the other checks honest: none of them may pass by doing nothing."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
sys.path.insert(0, str(TOOLS))

from public.download import DownloadError, download  # noqa: E402


class ToolTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def tool(self, name, *words):
        line = [sys.executable, "-B", TOOLS / name, *words]
        return subprocess.run(line, capture_output=True, text=True, check=False)


class Skips(ToolTest):
    def status_after(self, output, status=0):
        """What check_skips.py makes of a real run of ctest, on one test that prints `output`."""
        shutil.rmtree(self.folder / "Testing", ignore_errors=True)
        (self.folder / "output").write_text(output + "\n")
        (self.folder / "CTestTestfile.cmake").write_text(
            f'add_test(sample sh -c "cat output; exit {status}")\n'
            "set_tests_properties(sample PROPERTIES SKIP_RETURN_CODE 77)\n"
        )
        subprocess.run(["ctest"], cwd=self.folder, capture_output=True, check=True)
        return self.tool("check_skips.py", self.folder).returncode

    def test_a_pass_and_missing_hardware_are_accepted(self):
        self.assertEqual(self.status_after("3 passed, 0 failed"), 0)
        self.assertEqual(
            self.status_after("skipped: this machine cannot run the amx back end", 77), 0
        )
        root = "test_a (A) ... skipped 'this user may write anywhere'\nOK (skipped=1)"
        self.assertEqual(self.status_after(root), 0)

    def test_whatever_could_have_run_is_a_failure(self):
        for output, status in (
            ("skipped: Oclgrind is not installed", 77),
            ("skipped: this machine cannot run the opencl back end", 77),
            ("", 77),
            ("  not run on opencl: there is no device\n1 passed, 0 failed", 0),
            ("test_a (A) ... skipped 'Pillow is not installed'\nOK (skipped=1)", 0),
            ("OK (skipped=2)", 0),
            ("0 passed, 0 failed", 0),
            ("Ran 0 tests in 0.000s\n\nOK", 0),
        ):
            with self.subTest(output):
                self.assertEqual(self.status_after(output, status), 1)


class Conformance(ToolTest):
    def test_no_models_is_a_failure(self):
        (self.folder / "manifest.tsv").write_text("name\tactivation_type\n")
        result = self.tool("conformance.py", "--models", self.folder)
        self.assertEqual((result.returncode, result.stdout), (1, "0 passed, 0 failed\n"))


class Download(ToolTest):
    def test_only_the_listed_file_is_kept(self):
        source, target = self.folder / "source", self.folder / "model" / "model.tflite"
        listed = (source.as_uri(), 5, hashlib.sha256(b"model").hexdigest(), target)
        self.assertRaisesRegex(DownloadError, "cannot read", download, *listed)
        for wrong in (b"mode", b"modem", b"models"):
            source.write_bytes(wrong)
            self.assertRaisesRegex(DownloadError, "SHA-256", download, *listed)
            self.assertFalse(target.parent.exists())
        source.write_bytes(b"model")
        download(*listed)
        source.unlink()
        download(*listed)  # it is already there
        self.assertEqual([path.read_bytes() for path in target.parent.iterdir()], [b"model"])


if __name__ == "__main__":
    unittest.main()
