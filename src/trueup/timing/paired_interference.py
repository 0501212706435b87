"""Whether sharing a process favours one side.

In each couple of processes, each side is once timed alone before the other is loaded. A small change
that both sides suffer alike, as when they share a cache, leaves their ratio alone and is ignored. A large
one, as when each side's idle threads spin on the other's cores, leaves neither time meaningful.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from trueup.timing.distributions import t_tail
from trueup.timing.paired import Speedup, trimmed_mean
from trueup.timing.paired_sampling import REFERENCE, SIDES, Run

_NOTABLE = math.log(1.05)
_STRIKING = math.log(1.15)
_BLATANT = math.log(1.5)
_BOTH_HINDERED = math.log(1.25)
_SHARE_OF_THE_CHANGE = 0.1

# Timings alone and beside are not paired, so they are noisy. These are chances that noise did it.
_WORTH_A_LOOK, _LIKELY, _SHOWN = 0.05, 0.005, 0.0005


class Interference(NamedTuple):
    suspected: bool = False  # worth more processes
    bias: float = 0.0  # what sharing probably adds to the log of the speed-up
    shown: bool = False
    side: int = REFERENCE  # the side that changed more
    slowdown: float = 1.0  # its time beside the other / its time alone


def interference(runs: Sequence[Run], speedup: Speedup, *, last_chance: bool = False) -> Interference:
    """With `last_chance`, no time is left to gather more evidence, so less is asked for."""
    shifts = [
        [_shift(run, speedup.uneven) for run in runs if run.first == side and run.alone] for side in SIDES
    ]
    biases = [reference - candidate for reference, candidate in zip(*shifts, strict=False)]
    if not biases:
        return Interference()
    typical = [statistics.median(side) for side in shifts]
    side = max(SIDES, key=lambda side: abs(typical[side]))
    found = _favour(biases, speedup, last_chance)._replace(side=side, slowdown=math.exp(typical[side]))
    every_shift = sorted(shift for side in shifts for shift in side)
    if every_shift[len(every_shift) // 6] > _BOTH_HINDERED and statistics.median(every_shift) > _BLATANT:
        return found._replace(suspected=True, shown=found.shown or len(biases) > 1)
    return found


def _favour(biases: Sequence[float], speedup: Speedup, last_chance: bool) -> Interference:
    mean = trimmed_mean(biases, 0.2)
    if abs(mean.centre) < max(_NOTABLE, _SHARE_OF_THE_CHANGE * abs(math.log(speedup.value))):
        return Interference()
    least = min(bias * math.copysign(1, mean.centre) for bias in biases)
    chance = t_tail(abs(mean.centre) / (mean.error or 1e-9), mean.freedom) if len(biases) > 2 else 1.0
    agreed = len(biases) == 2 and least > _NOTABLE
    shown = (chance < _SHOWN and len(biases) > 3) or (least > _BLATANT and (last_chance or len(biases) > 2))
    return Interference(
        suspected=shown or agreed or chance < _WORTH_A_LOOK or least > _STRIKING,
        bias=mean.centre if chance < _LIKELY or least > _STRIKING else 0.0,
        shown=shown,
    )


def _shift(run: Run, uneven: bool) -> float:
    """How much slower the first side ran beside the other than alone, by the measure that is judged."""
    summary = statistics.fmean if uneven else statistics.median
    return math.log(summary(run.reference if run.first == REFERENCE else run.candidate) / summary(run.alone))
