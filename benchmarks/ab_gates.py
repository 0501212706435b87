"""False alarms and catches of `trueup ab` on suites of 40 benchmarks, five of them planted 10% slower.

    python benchmarks/ab_gates.py live kernels --gates 5     (also: containers, python)
    python benchmarks/ab_gates.py replay FOLDER/kernels ...  (recordings of compare_calibration.py)

A live gate runs real programs that do more work, and takes minutes. A replay deals recorded runs out to the
two sides and scales the planted ones, which affords the hundreds of gates that a rate of 2% needs.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

import numpy as np
from compare_calibration import build, slowed
from msgspec.structs import replace

import trueup
from trueup import formats
from trueup.gate.turns import Limits, take_turns
from trueup.timing.judging import Policy

PLANTED = np.arange(40) % 8 == 3


class Replay:
    def __init__(self, runs):
        self.runs = iter(runs)

    def measure(self, wanted=None):
        run = next(self.runs)
        return replace(
            run, measurements=[each for each in run.measurements if not wanted or each.name in wanted]
        )


def replayed(folder, gates):
    files, rng = [formats.read(path) for path in sorted(folder.glob("same*"))], np.random.default_rng(0)
    for gate in range(gates):
        for planted in (PLANTED & False, PLANTED):
            order = [files[at] for at in rng.permutation(len(files))]
            sides = Replay(order[::2]), Replay(slowed(run, planted, 1.1) for run in order[1::2])
            yield planted, take_turns(sides, Policy(), Limits(most_runs=len(files) // 2), seed=gate)


def live(suite, gates, budget):
    with tempfile.TemporaryDirectory() as scratch:
        command = shlex.join(build(suite, scratch))
        for _ in range(gates):
            yield PLANTED & False, trueup.ab(command, command, budget=budget)
            yield PLANTED, trueup.ab(command, f"ROUNDS=11 {command}", budget=budget)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["live", "replay"])
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--gates", type=int, default=100)
    parser.add_argument("--budget", type=float)
    arguments = parser.parse_args()
    for suite in arguments.suites:
        is_live = arguments.mode == "live"
        results = (
            live(suite, arguments.gates, arguments.budget)
            if is_live
            else replayed(Path(suite), arguments.gates)
        )
        alarms, catches, rounds = [], [], []
        for planted, result in results:
            rounds.append(result.rounds)
            catches += [
                row.outcome == "regressed" for row, slow in zip(result.rows, planted, strict=True) if slow
            ]
            alarms += [] if planted.any() else [not result.passed]
        print(
            f"{Path(suite).name}: {sum(alarms)} of {len(alarms)} identical gates failed; "
            f"{sum(catches)} of {len(catches)} slowdowns of 10% caught; {np.median(rounds):.0f} rounds",
            flush=True,
        )


if __name__ == "__main__":
    main()
