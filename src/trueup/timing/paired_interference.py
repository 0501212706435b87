"""Whether sharing a process favours one side.

In each couple of processes, each side is once timed alone before the other is loaded. A change
that both sides suffer alike, as when they share a cache, leaves their ratio alone and is ignored.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from trueup.timing.paired import trimmed_mean
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE, Run

_NOTABLE = math.log(1.05)
_SHARE_OF_THE_CHANGE = 0.1
_BLATANT = math.log(1.5)


class Interference(NamedTuple):
    bias: float = 0.0  # what sharing seems to add to the log of the speed-up; 0 if it is too small to matter
    shown: bool = False
    side: int = REFERENCE  # the side that changed more
    slowdown: float = 1.0  # its time beside the other / its time alone


def interference(runs: Sequence[Run], speedup: float, *, last_chance: bool = False) -> Interference:
    """With `last_chance`, no time is left to gather more evidence, so less is asked for."""
    shifts = [
        [shift for run in runs if run.first == side and (shift := run.shift) is not None]
        for side in (REFERENCE, CANDIDATE)
    ]
    biases = [reference - candidate for reference, candidate in zip(*shifts, strict=False)]
    if not biases:
        return Interference()
    bias = statistics.median(biases)
    if abs(bias) < max(_NOTABLE, _SHARE_OF_THE_CHANGE * abs(math.log(speedup))):
        return Interference()
    if len(biases) < 3:
        shown = last_chance and min(value * math.copysign(1, bias) for value in biases) > _BLATANT
    else:
        mean = trimmed_mean(biases, 0.2)
        shown = abs(mean.centre) - mean.reach(0.025 if last_chance else 0.002) > _NOTABLE / 2
    typical = [statistics.median(side) for side in shifts]
    side = max((REFERENCE, CANDIDATE), key=lambda side: abs(typical[side]))
    return Interference(bias, shown, side, math.exp(typical[side]))
