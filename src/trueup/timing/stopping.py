"""How a case's budget is spent: process after process, until the outcome is settled."""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from trueup.timing.paired import LEAST_PROCESSES, MOST_PROCESSES, Evidence, Speedup, Spread
from trueup.timing.paired_interference import Interference, interference
from trueup.timing.paired_sampling import SIDES, Plan, Run
from trueup.timing.warmup import Now

_PILOT_SECONDS, _PILOT_PAIRS = 0.3, 24  # the first process runs long, to see whether a warm-up hides
_LEAST_SECONDS, _LEAST_PAIRS = 0.05, 12


class Measurement(Struct, frozen=True):
    speedup: Speedup
    runs: Sequence[Run]
    interference: Interference


def measure(
    time_process: Callable[[Plan], Run],
    now: Now,
    *,
    budget: float,
    margin: float,
    cases: int = 1,
    others: Sequence[Spread] = (),
    most_processes: int = MOST_PROCESSES,
    patience: float = math.inf,
    rng: random.Random | None = None,
) -> Measurement:
    """Time couples of processes. Gives up early if the sides are shown to disturb each other.

    One couple is always timed. Loading and compiling count against the budget only once there are
    enough processes for a verdict. After `patience` seconds, an estimate within the margin is left at that.
    """
    rng = rng or random.Random()
    evidence = Evidence(margin, cases, others)
    runs = evidence.runs
    start = now()
    while True:
        began, seed, first = now(), rng.getrandbits(32), rng.getrandbits(1)
        for side in (first, 1 - first):
            evidence.add(time_process(_plan(runs, side, seed, budget)))

        spent, couple = now() - start, now() - began
        if len(runs) < LEAST_PROCESSES:
            spent = couple = spent - sum(run.setup for run in runs)
        over = spent + (couple if len(runs) > 2 else couple / 2) > budget or len(runs) >= most_processes
        speedup = evidence.speedup()
        doubt = interference(runs, speedup, last_chance=over)
        unchanged = abs(math.log(speedup.value)) < math.log1p(margin)
        over |= unchanged and spent > patience and len(runs) >= 2 * LEAST_PROCESSES and not doubt.suspected
        if over or doubt.shown or (speedup.settled and not doubt.suspected):
            return Measurement(evidence.speedup(doubt.bias), runs, doubt)


def _plan(runs: Sequence[Run], first: int, seed: int, budget: float) -> Plan:
    allowance = budget / 10
    plan = partial(Plan, first=first, seed=seed, allowance=allowance)
    if not runs:
        return plan(duration=min(_PILOT_SECONDS, allowance / 2), least_pairs=_PILOT_PAIRS, probing=True)
    worthwhile = min(run.setup for run in runs) / 3  # a process that is dear to start should run longer
    growing = budget / 800 * len(runs)  # noise that persists is mostly inside each process
    reference, candidate = (min(max(run.warm_for[side] for run in runs), 2 * allowance) for side in SIDES)
    return plan(
        duration=min(max(_LEAST_SECONDS, worthwhile, growing), allowance / 2),
        least_pairs=_LEAST_PAIRS,
        warm_for=(reference, candidate),
        batches=runs[0].batches,
    )
