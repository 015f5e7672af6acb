"""No failure leaves half a file, or spoils an earlier one. Usage: test_cli_writing.py QEXACT"""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

from support.command import DIGITS, CommandTest, main, npy

MODEL = DIGITS / "model.tflite"
SAMPLE = DIGITS / "case0" / "input_0.npy"
EARLIER = "out/output_0.npy"
WRITERS = [
    ["run", MODEL, SAMPLE, "-o", "out"],
    ["run", MODEL, SAMPLE, "--dump", "out/new/dump"],
    ["run", MODEL, SAMPLE, "--checksums", "link"],
    ["bench", MODEL, "--seconds", "0.001", "--html", EARLIER],
    ["diff", MODEL, "--against", "portable", "--html", EARLIER],
    ["eval", MODEL, SAMPLE, npy([1]), "--results", EARLIER],
]


class Writing(CommandTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        self.write(EARLIER, "earlier")
        (self.folder / "link").symlink_to(EARLIER)

    def assert_untouched(self):
        files = {path.name: path.read_text() for path in self.out.iterdir()}
        self.assertEqual(files, {"output_0.npy": "earlier"})

    def test_a_later_file_that_fails(self):
        self.fails("absent/sums: cannot write", *WRITERS[0], "--checksums", "absent/sums")
        self.assert_untouched()

    def test_a_full_disk(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

        for words in WRITERS:
            self.fails("cannot write the file", *words, preexec_fn=limit_file_size)
            self.assert_untouched()

    def test_an_unwritable_folder(self):
        self.out.chmod(0o555)
        self.addCleanup(self.out.chmod, 0o755)
        if os.access(self.out, os.W_OK):
            self.skipTest("this user may write anywhere")
        for words in WRITERS:
            self.fails("Permission denied", *words)
            self.assert_untouched()

    def test_a_file_in_the_way_of_the_folder(self):
        self.fails("cannot create the folder", "run", MODEL, SAMPLE, "-o", EARLIER)
        self.assert_untouched()

    def test_signals(self):
        """The command waits at a pipe that nobody reads, with its other files already written."""
        os.mkfifo(self.folder / "pipe")
        line = [self.command, *WRITERS[1], "-o", "out", "--checksums", "pipe", "--threads", "3"]
        names = "HUP INT QUIT ILL TRAP ABRT USR1 USR2 PIPE ALRM TERM XCPU VTALRM PROF SYS"
        names += " IO PWR RTMIN RTMAX" if sys.platform == "linux" else ""

        def as_in_a_terminal():
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
                signal.signal(ignored, signal.SIG_DFL)

        for number in (signal.Signals[f"SIG{name}"] for name in names.split()):
            with subprocess.Popen(line, cwd=self.folder, preexec_fn=as_in_a_terminal) as process:
                while process.poll() is None and not any(self.out.glob(".*.tmp")):
                    time.sleep(0.005)
                process.send_signal(number)
            self.assertEqual(process.returncode, -number)
            self.assert_untouched()

    def test_a_file_reaches_the_disk_before_it_replaces_another(self):
        if not shutil.which("strace"):
            self.skipTest("strace is not installed")
        trace = ["strace", "-y", "-o", "calls", "-e", "trace=fsync,/^rename", self.command]
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace too
        subprocess.run([*trace, *WRITERS[0]], cwd=self.folder, env=environment, check=True)
        calls = (self.folder / "calls").read_text()
        order = r"fsync\(\d+<.*\.tmp>\) += 0\nrename.*output_0.npy.*\nfsync\(\d+<.*/out>\) += 0"
        self.assertRegex(calls, order)

    def test_a_closed_pipe(self):
        reader, writer = os.pipe()
        os.close(reader)
        words = [*WRITERS[0], "--checksums", "/dev/stdout"]
        self.qexact(*words, stdout=writer, status=-signal.SIGPIPE)
        os.close(writer)
        self.assert_untouched()

    def test_links_and_permissions_are_kept(self):
        (self.folder / EARLIER).chmod(0o600)
        (self.folder / "dangling").symlink_to("target")
        for link, target in [("link", EARLIER), ("dangling", "target")]:
            self.qexact("run", MODEL, SAMPLE, "--checksums", link)
            self.assertTrue((self.folder / target).read_text().startswith("op_index\t"))
        self.assertEqual((self.folder / EARLIER).stat().st_mode & 0o777, 0o600)

    def test_standard_output_that_cannot_be_written(self):
        with (self.folder / EARLIER).open() as read_only:
            self.fails("standard output", "inspect", MODEL, stdout=read_only)


if __name__ == "__main__":
    main()
