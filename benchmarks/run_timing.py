"""How often `trueup.run` calls identical code changed, and how often it finds 5% more work.

    python benchmarks/run_timing.py identical --trials 60
    python benchmarks/run_timing.py identical --trials 30 --load 2
    python benchmarks/run_timing.py more --trials 60

Each trial is one call with default settings, on a single-threaded kernel of 0.1 to 10 ms. A kernel
repeats one step 20 times, or 21 times for more work, so the true ratio is known up to the cost of
the call itself. The peer, in the same trial, is the usual `timeit`: the best of five repeats of the
reference, then of the candidate, held against the same 2% margin.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import timeit
from collections import Counter
from contextlib import ExitStack
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import trueup

STEPS = 20
MARGIN = 0.02
HOG = "while True: bytes(1 << 22).count(1)"


def interpreter(size):
    return lambda x: sum(range(size))


def temporaries(size):
    return lambda x: (np.exp(x[:size]) * 2 + x[:size]).sum()


def own_weights(size):
    weights = np.random.default_rng(0).standard_normal((size // 64 + 1, 64), dtype=np.float32)
    return lambda x: weights @ x[:64]


def sorting(size):
    return lambda x: np.sort(x[:size])


def in_place(size):
    return lambda x: np.negative(x[:size], out=x[:size])[:8]


KERNELS = (interpreter, temporaries, own_weights, sorting, in_place)
CALL_SECONDS = (1.5e-4, 6e-4, 2e-3, 8e-3)


def repeated(step, count):
    def kernel(x):
        for _ in range(count):
            result = step(x)
        return result

    return kernel


def inputs_of(size):
    return lambda rng: rng.standard_normal(max(size, 64), dtype=np.float32)


def size_for(make, seconds):
    size = 64
    while True:
        x, step = inputs_of(size)(np.random.default_rng(0)), make(size)
        if STEPS * min(timeit.repeat(partial(step, x), number=1, repeat=20)) >= seconds:
            return size
        size = int(size * 1.1)


def by_timeit(reference, candidate, x, seconds):
    number = max(1, int(0.01 / seconds))
    old, new = (min(timeit.repeat(partial(f, x), number=number, repeat=5)) for f in (reference, candidate))
    return "regressed" if new / old > 1 + MARGIN else "improved" if old / new > 1 + MARGIN else "same"


def trial(make, size, seconds, steps):
    reference, candidate = repeated(make(size), STEPS), repeated(make(size), steps)
    if make is in_place:  # an odd number of negations has another sign
        reference, candidate = (lambda x, f=f: abs(f(x)) for f in (reference, candidate))
    case = trueup.run(reference, candidate, inputs_of(size)).to_dict()["cases"][0]
    assert case["status"] == "correct", case["message"]
    peer = by_timeit(reference, candidate, inputs_of(size)(np.random.default_rng(0)), seconds)
    return case | {"kernel": make.__name__, "timeit": peer}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=["identical", "more"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--load", type=int, default=0, help="busy processes to run meanwhile")
    parser.add_argument("--record", type=argparse.FileType("a"), help="append each trial, with its samples")
    arguments = parser.parse_args()
    steps = STEPS + (arguments.work == "more")

    threadpool_limits(1)
    shapes = [(make, size_for(make, seconds), seconds) for seconds in CALL_SECONDS for make in KERNELS]
    trials = []
    with ExitStack() as stack:
        for _ in range(arguments.load):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", HOG]))
            stack.callback(hog.kill)
        for shape in itertools.islice(itertools.cycle(shapes), arguments.trials):
            trials.append(case := trial(*shape, steps))
            low, high = case["interval"]
            print(
                f"{case['kernel']:12} {case['reference_timing']['time'] * 1e3:6.2f} ms  "
                f"{low:.3f} to {high:.3f}  "
                f"{case['outcome']:12} {len(case['reference_timing']['samples']):3} processes "
                f"{case['seconds']:4.1f} s {'apart' * case['timed_apart']}",
                file=sys.stderr,
            )
            if arguments.record:
                print(json.dumps(case), file=arguments.record, flush=True)

    covered = sum(case["interval"][0] <= STEPS / steps <= case["interval"][1] for case in trials)
    print(f"{arguments.work} work, {arguments.load} busy processes, {len(trials)} trials")
    print("trueup:", dict(Counter(case["outcome"] for case in trials)))
    print("timeit:", dict(Counter(case["timeit"] for case in trials)))
    print(f"intervals that hold the true ratio: {covered} of {len(trials)}")
    print(f"median time a case: {statistics.median(case['seconds'] for case in trials):.1f} s")


if __name__ == "__main__":
    main()
