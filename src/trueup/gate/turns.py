"""Measuring two sides in balanced random turns, until every benchmark is settled or the budget is spent."""

import random
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Protocol

from msgspec import Struct
from msgspec.structs import asdict, replace

from trueup.errors import InputError
from trueup.gate.program import BrokenError
from trueup.timing.comparison import Row, Stop, Turns
from trueup.timing.judging import Policy, judge
from trueup.timing.measurement import Measurement, Results
from trueup.timing.merging import merged
from trueup.timing.outcome import Outcome

Progress = Callable[[str, int, int], None]
Choose = Callable[[Results, Results], tuple[Results, Results]]

DEFAULT_BUDGET = 10.0  # seconds a benchmark
DEFAULT_MOST_RUNS = 60

_FEWEST_ROUNDS = 3
# Looking after every round gives chance many tries, so a change has to show this many rounds in a row.
_CONFIRMATIONS = {Outcome.REGRESSED: 6, Outcome.IMPROVED: 3, Outcome.SAME: 1}
_CLEAR = 1.5  # a change beyond this ratio needs half as many


class Measurer(Protocol):
    def measure(self, wanted: Collection[str] | None = None) -> Results: ...


class Limits(Struct, frozen=True):
    budget: float | None = None  # seconds a benchmark; without one, the first rounds run whatever they take
    most_runs: int = DEFAULT_MOST_RUNS

    def allow(self, rounds: int, seconds: float, benchmarks: int) -> bool:
        if self.budget is None and rounds <= _FEWEST_ROUNDS:
            return True
        return seconds <= (self.budget or DEFAULT_BUDGET) * benchmarks


def take_turns(
    programs: tuple[Measurer, Measurer],
    policy: Policy,
    limits: Limits,
    seed: int,
    choose: Choose = lambda base, new: (base, new),
    progress: Progress = lambda *_: None,
    clock: Callable[[], float] = time.monotonic,
) -> Turns:
    chance, start = random.Random(seed), clock()
    sides: list[list[Results]] = [[], []]
    streaks: Counter[tuple[str, Outcome]] = Counter()
    wanted: list[set[str] | None] = [None, None]
    order, rounds, output = [0, 1], 0, ""
    stopped: Stop | None = None
    while not stopped:
        order = order[::-1] if rounds % 2 else chance.sample(order, 2)  # each side leads once in two rounds
        began = clock()
        for side in order:
            results, complaint = _run(programs[side], wanted[side], is_base=side == 0)
            sides[side] = [merged([*sides[side], results])]
            output = output or complaint
        rounds += 1
        result = judge(*_with_failure(choose(sides[0][0], sides[1][0]), output), policy)
        streaks = Counter(
            {(row.series, row.outcome): streaks[row.series, row.outcome] + 1 for row in result.rows}
        )
        matched = [row for row in result.rows if row.is_matched]
        unsettled = [row for row in matched if not _is_settled(row, streaks[row.series, row.outcome])]
        wanted = _names(unsettled, sides)
        benchmarks = len({(row.name, str(row.parameters)) for row in matched})
        if output:
            stopped = "failure"
        elif not unsettled:
            stopped = "settled"
        elif rounds >= limits.most_runs:
            stopped = "runs"
        elif not limits.allow(rounds + 1, 2 * clock() - began - start, benchmarks):
            stopped = "budget"
        progress(f"round {rounds}: {len(unsettled)} of {len(matched)} still unsettled", 0, 0)
    return Turns(
        **asdict(result), rounds=rounds, seconds=clock() - start, stopped=stopped, seed=seed, output=output
    )


def _run(program: Measurer, wanted: set[str] | None, is_base: bool) -> tuple[Results, str]:
    try:
        return program.measure(wanted), ""
    except BrokenError as error:
        if error.results and is_base:  # some of its benchmarks failed; the others can still be compared
            return replace(error.results, notes=[*error.results.notes, str(error).partition("\n")[0]]), ""
        if is_base:
            raise InputError(str(error)) from None
        return error.results or Results(()), str(error)


def _with_failure(sides: tuple[Results, Results], output: str) -> tuple[Results, Results]:
    if not output:
        return sides
    base, new = sides
    failure = Measurement("the new command", state=Outcome.FAILED, message=output.partition("\n")[0])
    lost = (
        []
        if new.measurements
        else [
            replace(each, runs=(), state=Outcome.FAILED, message=failure.message)
            for each in base.measurements
        ]
    )
    return base, replace(new, measurements=lost or [*new.measurements, failure])


def _is_settled(row: Row, streak: int) -> bool:
    runs = min(len(side.runs) for side in (row.base_summary, row.new_summary) if side)
    if row.statistic == "exact":
        return runs >= 2
    needed = _CONFIRMATIONS.get(row.outcome, 3 if row.better is None and row.suspect else None)
    if needed and row.ratio and not 1 / _CLEAR < row.ratio < _CLEAR:
        needed = (needed + 1) // 2
    sittings = min(side.sittings for side in (row.base_summary, row.new_summary) if side)
    return needed is not None and streak >= needed and sittings >= _FEWEST_ROUNDS + needed - 1


def _names(unsettled: list[Row], sides: list[list[Results]]) -> list[set[str] | None]:
    """What each program calls the unsettled benchmarks."""
    names = {row.name for row in unsettled}
    aliases = {each.alias for each in sides[1][0].measurements if each.name in names and each.alias}
    own = [
        {each.name for each in side[0].measurements if each.name in names or each.alias in aliases}
        for side in sides
    ]
    return [each or None for each in own] if all(own) else [None, None]
