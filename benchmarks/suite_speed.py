"""A suite of small torch cases: `trueup run` against one fresh Python process for each case.

    python benchmarks/suite_speed.py [--cases 100] [--peer-cases 100]

The peer does what GraphNet's runner does: it imports torch, loads the case, makes 3 warm-up calls and
5 timed ones a side, and calls `allclose` at 64 tolerances. Its processes are alike and independent, so
`--peer-cases` may time an even spread of them and scale up. One case in ten is wrong, and one in five has
the same code on both sides, which is the slowest to settle.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

CASE = """\
import torch
import torch.nn.functional as F

def inputs(rng):
    return torch.randn({rows}, {columns}), torch.randn({columns}, {columns}) / 8

def reference(x, w):
    return {reference}

def candidate(x, w):
    return {candidate}
"""
KERNELS = [
    ("x.exp() / x.exp().sum(1, keepdim=True)", "x.softmax(1)", "correct"),
    ("x * torch.sigmoid(x)", "F.silu(x)", "correct"),
    ("(x @ w).relu()", "(x @ w).relu()", "correct"),
    ("x @ w + w[0]", "torch.addmm(w[0], x, w)", "correct"),
    (
        "(x - x.mean(1, True)) / (x.var(1, False, True) + 1e-5).sqrt()",
        "F.layer_norm(x, w[0].shape)",
        "correct",
    ),
    ("torch.logsumexp(x, 1)", "x.exp().sum(1).log()", "correct"),
    ("x.cumsum(1)", "x.cumsum(1)", "correct"),
    ("F.gelu(x)", "0.5 * x * (1 + torch.erf(x * 0.5**0.5))", "correct"),
    ("(x * x).sum(1).sqrt()", "torch.linalg.vector_norm(x, dim=1)", "correct"),
    ("x.var(1)", "x.var(1, correction=0)", "accuracy"),
]
PEER = """\
import runpy, sys, time, torch
case = runpy.run_path(sys.argv[1])
inputs = case["inputs"](None)
outputs = []
for side in (case["reference"], case["candidate"]):
    for trial in range(3 + 5):
        start = time.perf_counter()
        output = side(*inputs)
        print(time.perf_counter() - start)
    outputs.append(output)
for t in range(-10, 6):
    for slope in (0.6, 0.3592, 1.1772, 1.4):
        print(torch.allclose(*outputs, atol=10.0**t, rtol=10.0 ** (slope * t)))
"""


def write_suite(folder, count):
    """Returns the status that each case should get."""
    folder.mkdir()
    expected = {}
    for number in range(count):
        size, kind = divmod(number, len(KERNELS))
        reference, candidate, expected[f"case{number:03}"] = KERNELS[kind]
        shape = {"rows": 32 + 16 * size, "columns": (64, 96, 128)[size % 3]}
        text = CASE.format(reference=reference, candidate=candidate, **shape)
        (folder / f"case{number:03}.py").write_text(text)
    return expected


def seconds(folder, *words):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--peer-cases", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = write_suite(folder / "suite", arguments.cases)
        run = ("-m", "trueup", "run", "suite", "--json", "out.json")
        seconds(folder, *run, "--no-timing", "-k", "case009")  # the scans compile once, into a cache
        paths = sorted((folder / "suite").iterdir())[:: -(-arguments.cases // arguments.peer_cases)]
        peer = sum(seconds(folder, "-c", PEER, path) for path in paths) * arguments.cases / len(paths)
        print(f"a process for each case: {peer:.0f} s (from {len(paths)} processes)", flush=True)
        for title, flags in (("checked", ["--no-timing"]), ("checked and timed", [])):
            taken = seconds(folder, *run, *flags)
            cases = json.loads((folder / "out.json").read_text())["cases"]
            right = sum(case["status"] == expected[case["name"]] for case in cases)
            outcomes = dict(Counter(case["outcome"] for case in cases if case["outcome"]))
            print(
                f"{title}: {taken:.1f} s, {peer / taken:.2f}x; {right} statuses right {outcomes}",
                flush=True,
            )


if __name__ == "__main__":
    main()
