"""The command with OpenCL, and without a driver. Usage: test_opencl_command.py QEXACT"""

import ctypes.util
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import tiny_model as tm
from support.command import CommandTest, load, main, npy

ADD = tm.model([tm.builtin(tm.ADD)], [tm.tensor([3])] * 2, [tm.operator([0, 0], [1])])
PLACES = ("QEXACT_CACHE_DIR", "XDG_CACHE_HOME", "HOME")


class NoDriver(CommandTest):
    def check_only_the_cpu_works(self, reason, **variables):
        how = {"env": {**os.environ, **variables}}
        names = self.qexact("backends", **how).stdout
        self.assertIn("portable", names)
        self.assertNotIn("opencl", names)
        words = ["run", ADD, npy([3], [1, 2, 3])]
        self.qexact(*words, **how)
        self.fails(reason, *words, "--backend", "opencl", **how)

    def test_without_a_device(self):
        if not ctypes.util.find_library("OpenCL"):
            self.skipTest("this machine has no OpenCL loader")
        self.check_only_the_cpu_works(
            "no OpenCL driver offers", OCL_ICD_VENDORS=str(self.folder), OCL_ICD_FILENAMES=""
        )

    def test_without_the_loader(self):
        for name in ("libOpenCL.so.1", "libOpenCL.so"):
            (self.folder / name).write_text("not a library")
        self.check_only_the_cpu_works("OpenCL is not installed", LD_LIBRARY_PATH=str(self.folder))

    def test_a_device_needs_the_back_end(self):
        self.fails("only for the back end", "bench", ADD, "--device", "gpu", status=2)


class WithDevice(CommandTest):
    def setUp(self):
        super().setUp()
        lines = self.qexact("backends").stdout.splitlines()
        if not lines[-1].startswith("opencl "):
            self.skipTest("this machine has no OpenCL device")
        self.device = lines[-1].split(maxsplit=1)[1]
        (self.folder / "add.tflite").write_bytes(ADD)
        (self.folder / "in.npy").write_bytes(npy([3], [1, -2, 100]))
        self.cache = self.folder / "made" / "cache"

    def bench(self, *words, **how):
        words = ("add.tflite", "--backend", "opencl", "--seconds", "0.001", *words)
        return self.json("bench", *words, **how)

    def compiled(self, **how):
        return self.bench("--cache-dir", self.cache, **how)["programs_compiled"]

    def programs(self):
        """The cache's programs, the one that was used last at the end."""
        entries = [path for path in self.cache.iterdir() if b"kernel void" in path.read_bytes()]
        return sorted(entries, key=lambda path: path.stat().st_mtime_ns)

    def fill_cache(self):
        """Gives the entry of the model's one program."""
        self.compiled()
        self.compiled()  # this uses only that, and so makes it the newest
        return self.programs()[-1]

    def check_answer(self):
        words = ["--backend", "opencl", "--cache-dir", self.cache, "-o", "out"]
        self.qexact("run", "add.tflite", "in.npy", *words)
        self.assertEqual(load(self.folder / "out" / "output_0.npy")[1], [2, -4, 127])

    def test_the_device_is_named_and_can_be_chosen(self):
        self.assertEqual(self.bench()["device"], self.device)
        chosen = self.bench("--device", self.device.upper(), "--portable-kernels", "--layers")
        self.assertEqual(chosen["device"], self.device)
        self.assertGreater(chosen["layers"][0]["median_ms"], 0)
        self.assertLess(chosen["host_ms"], chosen["median_ms"])
        self.fails("device 0 is ", "bench", ADD, "--backend", "opencl", "--device", "abacus")

    def mock(self):
        """The mock driver, and the variable that tells it where the real library is."""
        ctypes.CDLL("libOpenCL.so.1")
        loader = re.search(r"/\S*/libOpenCL\.so\S*", Path("/proc/self/maps").read_text())[0]
        return Path(self.command).parent / "tests/opencl/libmock_driver.so", f"loader={loader}"

    def test_a_library_is_found_under_a_makers_name(self):
        mock, loader = self.mock()
        for name in ("libOpenCL.so.1", "libOpenCL.so"):
            (self.folder / name).write_text("not a library")
        search = f"{self.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        env = {**os.environ, "LD_LIBRARY_PATH": search, "QEXACT_MOCK": loader}
        for name in ("libOpenCL-pixel.so", "libGLES_mali.so", "libmali.so"):
            with self.subTest(name):
                (self.folder / name).symlink_to(mock)
                self.assertIn(self.device, self.qexact("backends", env=env).stdout)
                (self.folder / name).unlink()

    def test_the_check_reports_a_device_that_fails(self):
        mock, loader = self.mock()
        env = {**os.environ, "QEXACT_MOCK": f"no-compiler {loader}"}
        words = ("backends", "--check", "--no-cache", "--opencl-library", mock)
        report = self.qexact(*words, env=env, status=1).stdout
        self.assertRegex(report, r"\nportable: .*\n  ok ")
        self.assertRegex(report, r"\n  FAIL  softmax does not build: .*CL_BUILD_PROGRAM_FAILURE")

    def test_a_second_start_compiles_nothing(self):
        self.assertGreater(self.compiled(), 0)
        self.assertEqual(self.compiled(), 0)
        self.check_answer()

    def test_a_damaged_or_stale_entry_is_replaced(self):
        entry = self.fill_cache()
        good = entry.read_bytes()
        for name, bad in {
            "empty": b"",
            "cut in the header": good[:20],
            "cut in the binary": good[:-1],
            "a wrong size": good[:16] + b"\xff" * 8 + good[24:],
            "a wrong bit": good[:-9] + bytes([good[-9] ^ 1]) + good[-8:],
            "another source": good.replace(b"kernel void", b"kernel VOID", 1),
        }.items():
            with self.subTest(name):
                entry.write_bytes(bad)
                self.assertEqual([self.compiled(), self.compiled()], [1, 0])
        self.check_answer()

    def test_a_read_only_cache_is_used(self):
        entry = self.fill_cache()
        before = entry.stat()
        entry.chmod(0o444)
        self.cache.chmod(0o555)
        self.addCleanup(self.cache.chmod, 0o755)
        self.assertEqual(self.compiled(), 0)
        self.assertEqual(entry.stat().st_ino, before.st_ino)

    # Permissions do not stop root, so these put something else in the way.
    def test_a_cache_that_cannot_be_written_is_no_error(self):
        entry = self.fill_cache()
        before = set(self.cache.iterdir())
        entry.unlink()
        entry.mkdir()
        self.assertEqual(self.compiled(), 1)
        self.assertEqual(set(self.cache.iterdir()), before)

        self.cache = self.folder / "in.npy" / "cache"
        self.assertGreater(self.compiled(), 0)

    def test_processes_share_a_cache(self):
        with ThreadPoolExecutor(4) as pool:
            self.assertTrue(any(list(pool.map(lambda _: self.compiled(), range(4)))))
        self.assertEqual({path.suffix for path in self.cache.iterdir()}, {".bin"})
        self.assertEqual(self.compiled(), 0)
        self.check_answer()

    def test_the_default_folder_comes_from_the_environment(self):
        env = {**os.environ, **{name: str(self.folder / name) for name in PLACES}}
        self.assertGreater(self.bench("--no-cache", env=env)["programs_compiled"], 0)
        self.assertFalse(list(self.folder.rglob("*.bin")))
        for name, below in zip(PLACES, ("", "qexact", ".cache/qexact"), strict=True):
            self.bench(env=env)
            self.assertTrue(list((self.folder / name / below).glob("*.bin")), name)
            del env[name]


if __name__ == "__main__":
    main()
