"""False alarms and catches of each rule on recorded runs of identical code.

    python benchmarks/compare_calibration.py record FOLDER [--runs 24]
    python benchmarks/compare_calibration.py judge FOLDER/containers FOLDER/kernels FOLDER/python

A suite is a folder of files named same*, one process each, in the order of recording. Half of the gates
draw their runs at random and half take neighbours in time. Changes are planted by scaling the samples of
one benchmark in eight, so they carry the real noise of the run that they are planted in.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from trueup import formats
from trueup.timing.judging import Policy, judge
from trueup.timing.merging import merged

SUITES = Path(__file__).parent / "compare_suites"


def build(suite, folder):
    """The command that runs one of our suites once and writes its results to {out}."""
    if suite == "python":
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-p",
            "no:trueup",
            "-c",
            "/dev/null",
        ]
        options = ["--rootdir", SUITES, "--benchmark-max-time=0.1", "--benchmark-json={out}"]
        return [*map(str, [*pytest, SUITES / "python_suite.py", *options])]
    program = Path(folder, suite)
    subprocess.run(
        ["g++", "-O2", "-std=c++17", SUITES / f"{suite}.cc", "-o", program, "-lbenchmark", "-lpthread"],
        check=True,
    )
    return [str(program), "--benchmark_repetitions=10", "--benchmark_min_time=0.01", "--benchmark_out={out}"]


def record(folder, runs):
    with tempfile.TemporaryDirectory() as scratch:
        commands = {suite: build(suite, scratch) for suite in ("containers", "kernels", "python")}
        for run in range(runs):
            for suite, command in commands.items():
                out = folder / suite / f"same{run:02}.json"
                out.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(
                    [word.replace("{out}", str(out)) for word in command], check=True, capture_output=True
                )


def slowed(side, planted, by):
    measurements = [
        replace(each, runs=[run.scaled(by) for run in each.runs]) if chosen else each
        for each, chosen in zip(side.measurements, planted, strict=True)
    ]
    return replace(side, measurements=measurements)


def calibrate(files, runs, rule, gates):
    rng, shares, policy = np.random.default_rng(0), defaultdict(list), Policy(rule=rule)
    for gate in range(gates):
        neighbours = (np.arange(2 * runs) + rng.integers(len(files) - 2 * runs + 1))[:: rng.choice([1, -1])]
        drawn = rng.permutation(len(files))[: 2 * runs] if gate % 2 else neighbours
        base, new = (merged([files[at] for at in half]) for half in np.split(drawn, 2))
        rows = judge(base, new, policy).rows
        shares["gates failed"].append(any(row.outcome == "regressed" for row in rows))
        shares["suspects"] += [row.suspect for row in rows]
        shares["same"] += [row.outcome == "same" for row in rows]
        shares["interval holds 1"] += [
            row.interval[0] <= 1 <= row.interval[1] for row in rows if row.interval
        ]
        planted = rng.permutation(len(rows)) < max(1, len(rows) // 8)
        for by in (1.05, 1.2, 2):
            rows = [
                r
                for r, chosen in zip(judge(base, slowed(new, planted, by), policy).rows, planted, strict=True)
                if chosen
            ]
            if by == 1.05:
                shares["+5% same"] += [row.outcome == "same" for row in rows]
            else:
                shares["+20% regressed" if by < 2 else "2x regressed"] += [
                    row.outcome == "regressed" for row in rows
                ]
            if by == 1.2:
                shares["+20% listed"] += [row.outcome == "regressed" or row.suspect for row in rows]
    return {name: f"{np.mean(values):.0%}" if values else "" for name, values in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "judge"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=24, help="how many to record, or to use of each suite")
    parser.add_argument("--gates", type=int, default=200)
    parser.add_argument("--rules", default="auto,cccl,iree,nvbench")
    arguments = parser.parse_args()
    if arguments.action == "record":
        record(arguments.folders[0], arguments.runs)
        return
    headed = False
    for folder in arguments.folders:
        files = [formats.read(path) for path in sorted(folder.glob("same*"))[: arguments.runs]]
        for rule in arguments.rules.split(","):
            for runs in (1, 3):
                figures = calibrate(
                    files, runs, rule, arguments.gates if rule == "auto" else arguments.gates // 5
                )
                if not headed:
                    print(
                        "| suite | rule | runs a side |",
                        " | ".join(figures),
                        "|\n" + "|---" * (len(figures) + 3) + "|",
                    )
                    headed = True
                print(f"| {folder.name} | {rule} | {runs} |", " | ".join(figures.values()), "|", flush=True)


if __name__ == "__main__":
    main()
