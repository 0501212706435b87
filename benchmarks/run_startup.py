"""The wall time of `trueup run` on a small NumPy case: the first time, with compilation, and after.

    python benchmarks/run_startup.py

Identical code is the slow case, since it must be shown to lie within the margin.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 7
CASE = """\
import numpy as np

def inputs(rng):
    return (rng.standard_normal((256, 512), dtype=np.float32),)

def reference(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)

def identical(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)

def faster(x):
    weights = np.exp(x)
    weights *= 1 / weights.sum(1, keepdims=True)
    return weights
"""


def seconds(folder, candidate):
    command = [sys.executable, "-m", "trueup", "run", "softmax.py", "--candidate", candidate]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "softmax.py").write_text(CASE)
        print(f"first run, empty cache: {seconds(folder, 'identical'):.1f} s")
        for candidate in ("identical", "faster"):
            times = [seconds(folder, candidate) for _ in range(REPEATS)]
            middle = statistics.median(times)
            print(f"{candidate}: median {middle:.1f} s, {min(times):.1f} to {max(times):.1f} s")


if __name__ == "__main__":
    main()
