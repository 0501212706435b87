"""One process's worth of timing: both sides in turns, in random order."""

import math
import random
import statistics
from collections.abc import Callable, Iterator

from msgspec import Struct

from trueup.timing.warmup import Now, Sampler, batch_for, settled_from, warm_up

REFERENCE, CANDIDATE = SIDES = (0, 1)

_LEAD_IN_BELOW = 1e-3  # a shorter call feels the caches that the other side left
_ALONE_SHARE = 0.15
_PLATEAU = math.log(1.1)


class Plan(Struct, frozen=True, kw_only=True):
    """What one process is to do. Times are seconds."""

    first: int  # the side that is loaded first, and timed alone before the other arrives
    seed: int
    duration: float  # of the pairs; more is taken for `least_pairs`, or while times are unsettled
    allowance: float  # the most for the pairs, and half of the most for a warm-up
    least_pairs: int
    warm_for: float = 0.0
    batches: tuple[int, int] | None = None  # the first process chooses them
    largest_batch: int = 1 << 16


class Run(Struct, frozen=True, kw_only=True):
    """The seconds a call in each of one process's samples. The same position on both sides is a pair."""

    reference: list[float]
    candidate: list[float]
    batches: tuple[int, int] = (1, 1)
    first: int = REFERENCE
    alone: float | None = None  # the first side's time before the other was loaded
    warm_for: float = 0.0  # the warm-up that turned out to be needed, if more than was planned
    setup: float = 0.0  # time spent on loading and compiling

    @property
    def shift(self) -> float | None:
        """How much slower the first side ran beside the other than alone, as a logarithm."""
        beside = self.reference if self.first == REFERENCE else self.candidate
        return math.log(statistics.median(beside) / self.alone) if self.alone else None


def sample_process(start: Callable[[int], Sampler], plan: Plan, now: Now) -> Run:
    """`start(side)` loads a side, makes its first call and gives its sampler."""
    samplers: dict[int, Sampler] = {}
    times = [0.0, 0.0]
    alone, setup = None, 0.0
    for side in (plan.first, 1 - plan.first):
        began = now()
        samplers[side] = sample = start(side)
        loaded = now()
        times[side] = warm_up(
            sample,
            now,
            allowance=plan.warm_for + plan.allowance / 2,
            least=plan.warm_for,
            largest_batch=plan.largest_batch,
        )
        setup += max(0.0, loaded - began - times[side])
        if side == plan.first:
            alone = _time_alone(sample, times[side], plan, now)

    batches = plan.batches or _batches(times, plan.largest_batch)
    pairs, moments = _collect(_pairs(samplers, times, batches, random.Random(plan.seed)), plan, now)
    skipped = settled_from(_log_ratios(pairs))
    plateau = skipped and abs(_level(pairs[:skipped]) - _level(pairs[skipped:])) > _PLATEAU
    return Run(
        reference=[pair[REFERENCE] for pair in pairs[skipped:]],
        candidate=[pair[CANDIDATE] for pair in pairs[skipped:]],
        batches=batches,
        first=plan.first,
        alone=None if plateau else alone,
        warm_for=plan.warm_for + moments[skipped - 1] if plateau else 0.0,
        setup=setup,
    )


def _time_alone(sample: Sampler, seconds: float, plan: Plan, now: Now) -> float:
    batch = plan.batches[plan.first] if plan.batches else batch_for(seconds, plan.largest_batch)
    start = now()
    if seconds > plan.allowance / 2:
        return seconds  # the warm-up's call has to do
    lead_in = int(seconds < _LEAD_IN_BELOW)
    samples = [sample(batch, lead_in)]
    while (spent := now() - start) < plan.allowance / 2 and (
        len(samples) < 3 or spent < _ALONE_SHARE * plan.duration
    ):
        samples.append(sample(batch, lead_in))
    return statistics.median(samples)


def _batches(times: list[float], largest: int) -> tuple[int, int]:
    if max(times) < 2 * min(times):  # sides that may be the same get exactly the same treatment
        times = [min(times)] * 2
    return batch_for(times[REFERENCE], largest), batch_for(times[CANDIDATE], largest)


def _pairs(
    samplers: dict[int, Sampler], times: list[float], batches: tuple[int, int], rng: random.Random
) -> Iterator[list[float]]:
    """Pairs without end. Of every two, each side leads one, and chance says which."""
    brief = [min(times) < _LEAD_IN_BELOW and seconds < 2 * _LEAD_IN_BELOW for seconds in times]
    while True:
        lead_in = rng.randint(
            1, 2
        )  # varied, or a cost that comes every few calls could always miss the clock
        for leader in rng.sample(SIDES, 2):
            pair = [0.0, 0.0]
            for side in (leader, 1 - leader):
                pair[side] = samplers[side](batches[side], lead_in if brief[side] else 0)
            yield pair


def _collect(source: Iterator[list[float]], plan: Plan, now: Now) -> tuple[list[list[float]], list[float]]:
    """The pairs, and when each ended."""
    start, duration = now(), plan.duration
    pairs: list[list[float]] = []
    moments: list[float] = []
    for pair in source:
        pairs.append(pair)
        moments.append(spent := now() - start)
        if spent + spent / len(pairs) > plan.allowance:
            break
        if spent >= duration and len(pairs) >= plan.least_pairs and len(pairs) % 2 == 0:
            if settled_from(_log_ratios(pairs)) <= len(pairs) // 2:
                break
            duration = 1.5 * spent
    return pairs, moments


def _log_ratios(pairs: list[list[float]]) -> list[float]:
    return [math.log(reference / candidate) for reference, candidate in pairs]


def _level(pairs: list[list[float]]) -> float:
    return statistics.median(_log_ratios(pairs))
