"""Time `trueup score` on a 20,000-sample log, beside a process that runs one regular expression a line.

    python benchmarks/score_log.py [--samples N] [--rounds N] [--keep FOLDER]

The logs are generated: one as the runner writes it, and one as a CI system stores it, with a timestamp on
every line, so that no two ladders are alike.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trueup.scores.ladder import LEVELS, SLOPES, tolerance

PEER = r"""
import re, sys
search = re.compile(r"\[(Processing|Correctness|Speedup|Datatype)\]").search
print(sum(1 for line in open(sys.argv[1], encoding="utf-8") if search(line)))
"""

PREFIX = "graph-net-test-compiler-log"
KEYS = [
    (t, "all_close_atol_{:.2E}_rtol_{:.2E}".format(*tolerance(dtype, t))) for t in LEVELS for dtype in SLOPES
]


def sample_lines(number, rng):
    yield f"{PREFIX} [Processing] /workspace/samples/transformers-auto-model/model-{number}"
    config = {"model": f"model-{number}", "device": "cuda", "hardware": "NVIDIA A100-SXM4-40GB"}
    config |= {"compiler": "inductor", "warmup": 3, "trials": 5, "compile_framework_version": "2.8.0"}
    yield from (f"{PREFIX} [Config] {key}: {value}" for key, value in config.items())
    for _ in range(2):
        yield "[Profiling] Using device: cuda NVIDIA A100-SXM4-40GB, warm up 3, trials 5"
        for trial in range(1, 6):
            yield f"Trial {trial}: e2e={rng.uniform(1, 9):.5f} ms, gpu={rng.uniform(1, 9):.5f} ms"
    if rng.random() < 0.02:
        yield from ("Traceback (most recent call last):", "RuntimeError: cannot lower the graph")
        yield from (
            f"{PREFIX} [Result] status: failed",
            f"{PREFIX} [Fail due to compiled model execution error.]",
        )
        return
    dtypes = [rng.choice(["float32"] * 6 + ["float16", "bfloat16"])] * rng.choice([1, 1, 1, 2, 3, 5, 8, 32])
    firsts = [rng.choice([-10, -10, -10, -7, -6, -6, -5, -5, -4, -2, 9]) for _ in dtypes]
    yield from (f"{PREFIX} [Datatype][{side}]: {' '.join(dtypes)}" for side in ("eager", "compiled"))
    yield f"{PREFIX} [DataType] eager:{dtypes} compiled:{dtypes} match:True"
    for t, key in [(-10, "equal"), *KEYS]:
        yield f"{PREFIX} [Correctness][{key}]: {' '.join('01'[t >= first] for first in firsts)}"
    for name in ("max_diff", "mean_diff"):
        yield f"{PREFIX} [Correctness][{name}]: {' '.join(str(rng.random() / 1e6) for _ in dtypes)}"
    yield f"{PREFIX} [Result] status: success"
    for side in ("eager", "compiled"):
        times = ", ".join(f'"{name}": {rng.uniform(1, 9):.5f}' for name in ("mean", "std", "min", "max"))
        yield f'{PREFIX} [Performance][{side}]: {{"e2e": {{{times}}}, "gpu": {{{times}}}}}'
    yield from (
        f"{PREFIX} [Speedup][{clock}]: {rng.lognormvariate(0.2, 0.4):.5f}" for clock in ("e2e", "gpu")
    )


def write_logs(plain, stamped, samples):
    rng = random.Random(0)
    with plain.open("w") as plain_file, stamped.open("w") as stamped_file:
        for number in range(samples):
            lines = list(sample_lines(number, rng))
            plain_file.write("\n".join(lines) + "\n")
            stamp = f"2026-01-05T10:00:00.{number:07d}Z "
            stamped_file.write(stamp + f"\n{stamp}".join(lines) + "\n")


def measure(command):
    """Seconds and peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="keep the logs in this folder, and reuse them")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        logs = [folder / f"{kind}-{arguments.samples}.log" for kind in ("plain", "stamped")]
        if not all(log.exists() for log in logs):
            write_logs(*logs, arguments.samples)
        for log in logs:
            commands = (
                [sys.executable, "-c", PEER, log],
                [sys.executable, "-m", "trueup", "score", log, "--json", Path(scratch, "score.json")],
            )
            rounds = [[measure(command) for command in commands] for _ in range(arguments.rounds)]
            peer, ours = (statistics.median(each[side][0] for each in rounds) for side in (0, 1))
            print(
                f"{log.name}, {log.stat().st_size / 1e6:.0f} MB: one regex a line {peer:.2f} s, "
                f"trueup score {ours:.2f} s ({ours / peer:.2f}x), {max(each[1][1] for each in rounds):.0f} MB"
            )


if __name__ == "__main__":
    main()
