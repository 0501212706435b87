"""One process's worth of timing: both sides in turns, in random order."""

import math
import random
from collections.abc import Callable, Iterator

import numpy as np
from msgspec import Struct, structs

from trueup.timing.warmup import Now, Sampler, batch_for, settled_from, warm_up

REFERENCE, CANDIDATE = SIDES = (0, 1)

# A short call feels the caches that the other side left, so untimed calls go before it. Beside a much
# slower side, which has time to evict more, longer calls do too.
_LEAD_IN_BELOW, _OUTMATCHED_LEAD_IN_BELOW = 150e-6, 3e-3
_ALONE_SHARE, _LEAST_ALONE = 0.1, 5e-3
_PLATEAU = math.log(1.1)
_LOPSIDED, _PROBING = 1.3, 3


class Plan(Struct, frozen=True, kw_only=True):
    """What one process is to do. Times are seconds."""

    first: int  # the side that is loaded first, and timed alone before the other arrives
    seed: int
    duration: float  # of the pairs; more is taken for `least_pairs`, or while times are unsettled
    allowance: float  # the most for the pairs, and half of the most for a warm-up
    least_pairs: int
    probing: bool = False  # a large difference may be a long warm-up, so watch it for longer
    warm_for: tuple[float, float] = (0.0, 0.0)
    batches: tuple[int, int] | None = None  # the first process chooses them
    largest_batch: int = 1 << 16


class Run(Struct, frozen=True, kw_only=True):
    """The seconds a call in each of one process's samples. The same position on both sides is a pair."""

    reference: list[float]
    candidate: list[float]
    batches: tuple[int, int] = (1, 1)
    first: int = REFERENCE
    alone: list[float] = []  # the first side's samples before the other was loaded
    warm_for: tuple[float, float] = (0.0, 0.0)  # the warm-up that each side turned out to need
    setup: float = 0.0  # time spent on loading and compiling


def sample_process(start: Callable[[int], Sampler], plan: Plan, now: Now) -> Run:
    """`start(side)` loads a side, makes its first call and gives its sampler."""
    samplers: dict[int, Sampler] = {}
    times = [0.0, 0.0]
    alone: list[float] = []
    setup = 0.0
    for side in (plan.first, 1 - plan.first):
        began = now()
        samplers[side] = sample = start(side)
        loaded = now()
        times[side] = warm_up(
            sample,
            now,
            allowance=plan.warm_for[side] + plan.allowance / 2,
            least=plan.warm_for[side],
            largest_batch=plan.largest_batch,
        )
        setup += max(0.0, loaded - began - times[side])
        if side == plan.first:
            alone = _time_alone(sample, times[side], plan, now)

    batches = plan.batches or _batches(times, plan.largest_batch)
    if plan.probing and max(times) > _LOPSIDED * min(times):
        longer = {name: _PROBING * getattr(plan, name) for name in ("duration", "least_pairs")}
        plan = structs.replace(plan, allowance=2 * plan.allowance, **longer)
    pairs, moments = _collect(_pairs(samplers, times, batches, random.Random(plan.seed)), plan, now)
    skipped = settled_from(_log_ratios(pairs))
    needed = list(plan.warm_for)
    if (late := _late_side(pairs[:skipped], pairs[skipped:])) is not None:
        needed[late] += moments[skipped - 1]
        alone = []
    return Run(
        reference=[pair[REFERENCE] for pair in pairs[skipped:]],
        candidate=[pair[CANDIDATE] for pair in pairs[skipped:]],
        batches=batches,
        first=plan.first,
        alone=alone,
        warm_for=(needed[REFERENCE], needed[CANDIDATE]),
        setup=setup,
    )


def _time_alone(sample: Sampler, seconds: float, plan: Plan, now: Now) -> list[float]:
    if seconds > plan.allowance / 4:
        return [seconds] * (seconds > _LEAST_ALONE)  # the warm-up's call has to do
    batch = plan.batches[plan.first] if plan.batches else batch_for(seconds, plan.largest_batch)
    samples: list[float] = []
    start = now()
    while len(samples) < 2 or now() - start < max(_LEAST_ALONE, _ALONE_SHARE * plan.duration):
        samples.append(sample(batch, int(seconds < _LEAD_IN_BELOW)))
    return samples


def _alike(times: list[float]) -> bool:
    """Sides that may be the same get exactly the same treatment."""
    return max(times) < 2.5 * min(times)


def _batches(times: list[float], largest: int) -> tuple[int, int]:
    if _alike(times):
        times = [min(times)] * 2
    return batch_for(times[REFERENCE], largest), batch_for(times[CANDIDATE], largest)


def _pairs(
    samplers: dict[int, Sampler], times: list[float], batches: tuple[int, int], rng: random.Random
) -> Iterator[list[float]]:
    """Pairs without end. Of every two, each side leads one, and chance says which."""
    brief = [min(times) < _LEAD_IN_BELOW] * 2
    if not _alike(times):
        brief = [seconds < _OUTMATCHED_LEAD_IN_BELOW for seconds in times]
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


def _late_side(early: list[list[float]], later: list[list[float]]) -> int | None:
    """The side that was still warming up in the early pairs, if one clearly was."""
    if not early:
        return None
    steps = np.log(np.median(early, axis=0) / np.median(later, axis=0))
    return int(np.abs(steps).argmax()) if abs(steps[0] - steps[1]) > _PLATEAU else None
