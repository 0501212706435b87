"""How a case's budget is spent: process after process, until the outcome is settled."""

import random
from collections.abc import Callable, Sequence

from msgspec import Struct

from trueup.timing.paired import LEAST_PROCESSES, MOST_PROCESSES, Evidence, Speedup, Spread
from trueup.timing.paired_interference import Interference, interference
from trueup.timing.paired_sampling import Plan, Run
from trueup.timing.warmup import Now

_PILOT_SECONDS, _PILOT_PAIRS = 0.5, 32  # the first process runs long, to see whether a warm-up hides
_LEAST_SECONDS, _LEAST_PAIRS = 0.06, 6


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
    rng: random.Random | None = None,
) -> Measurement:
    """Time couples of processes. Gives up early if the sides are shown to disturb each other.

    One couple is always timed. Loading and compiling count against the budget only once there are
    enough processes for a verdict.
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
        over = spent + (couple if len(runs) > 2 else couple / 2) > budget or len(runs) >= MOST_PROCESSES
        speedup = evidence.speedup()
        doubt = interference(runs, speedup.value, last_chance=over or spent > budget / 2)
        if over or doubt.shown or (speedup.settled and not doubt.bias):
            return Measurement(evidence.speedup(doubt.bias), runs, doubt)


def _plan(runs: Sequence[Run], first: int, seed: int, budget: float) -> Plan:
    allowance = budget / 10
    if not runs:
        duration = min(_PILOT_SECONDS, allowance / 2)
        return Plan(first=first, seed=seed, duration=duration, allowance=allowance, least_pairs=_PILOT_PAIRS)
    worthwhile = min(run.setup for run in runs) / 3  # a process that is dear to start should run longer
    growing = budget / MOST_PROCESSES * min(2, len(runs) / 16)
    return Plan(
        first=first,
        seed=seed,
        duration=min(max(_LEAST_SECONDS, worthwhile, growing), allowance / 2),
        allowance=allowance,
        least_pairs=_LEAST_PAIRS,
        warm_for=min(max(run.warm_for for run in runs), allowance),
        batches=runs[0].batches,
    )
