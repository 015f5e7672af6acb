"""examples/ray_data.py on a local Ray with two workers."""

import importlib.util
import os
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import qexact
from common import DIGITS, ROOT, run

# Ray needs a CPU to spare for writing, and counts those that it is told of.
START = """
import ray, runpy, sys
ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=10**8)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@unittest.skipUnless(importlib.util.find_spec("ray"), "Ray is not installed")
class Ray(unittest.TestCase):
    def test_two_workers_give_the_bytes_of_one_process(self):
        import pyarrow.parquet

        images = np.load(DIGITS / "heldout/input_0.npy").reshape(-1, 8, 8, 1)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "in").mkdir()
        np.save(folder / "in/a.npy", images[:129])
        np.save(folder / "in/b.npy", images[129:])

        # These keep Ray on the loopback interface. Without that file, it asks the network which
        # cloud it is in, even when it is to send no statistics.
        (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        private = {
            "HOME": str(folder),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        quick = {
            "RAY_worker_niceness": "0",  # or other tests would starve its workers
            "PYTHONDONTWRITEBYTECODE": "",  # or each of its processes may compile Ray anew
        }
        example = [ROOT / "examples/ray_data.py", DIGITS / "model.tflite", folder / "in"]
        line = [sys.executable, "-c", START, *example, folder / "out", "--workers", 2]
        run(*line, env={**os.environ, **private, **quick}, timeout=300)
        rows = pyarrow.parquet.read_table(folder / "out").to_pylist()
        rows.sort(key=lambda row: (row["file"], row["sample"]))
        scores = np.array([row["output_0"] for row in rows], np.int8)
        self.assertEqual(scores.tobytes(), qexact.Model(DIGITS / "model.tflite")(images).tobytes())
        self.assertEqual(scores.tobytes(), np.load(DIGITS / "heldout/output_0.npy").tobytes())


if __name__ == "__main__":
    unittest.main()
