"""Is it faster? Starts the processes that `timing.stopping` asks for."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import perf_counter

from msgspec import structs

from trueup.runner.activity import SIDE_NAMES, Stage, WorkerError
from trueup.runner.options import RunOptions
from trueup.runner.worker.session import Session, Timing
from trueup.runner.worker.supply import largest_batch
from trueup.runner.workers import Variables, Worker, Workers
from trueup.timing.paired import MOST_PROCESSES, Spread
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE, Plan, Run, sample_process
from trueup.timing.stopping import Measurement, measure
from trueup.timing.warmup import Sampler

# Among many cases, most of the time would go on turning `inconclusive` into `same`.
_MANY_CASES, _PATIENCE = 20, 0.1
_FOR_AN_ESTIMATE = 6  # processes
_APART = "timed in separate processes, which is less exact, because"


class InputsWrittenError(Exception):
    """A kernel that left its inputs alone when checked changed them when timed."""


class Race:
    """The timing of one case: in shared processes if the sides can share one, and otherwise apart."""

    def __init__(
        self,
        timing: Timing,
        variables: dict[int, Variables],
        workers: Workers,
        progress: Callable[[str], None],
    ) -> None:
        self.apart = False
        self.notes: list[str] = []
        self._timing, self._variables, self._workers, self._progress = timing, variables, workers, progress
        self._processes = 0
        if differing := dict(variables[REFERENCE].items() ^ variables[CANDIDATE].items()):
            self._part(f"they start with different settings of {', '.join(sorted(differing))}")

    def run(
        self, options: RunOptions, cases: int, others: Sequence[Spread], *, verdict: bool = True
    ) -> Measurement:
        """Without `verdict`, only the estimate is wanted, and the outcome need not settle."""
        start, budget = perf_counter(), options.budget
        hurried = cases >= _MANY_CASES and not options.must_settle
        while True:
            self._processes = 0
            try:
                found = measure(
                    self._time_process,
                    perf_counter,
                    budget=budget,
                    margin=options.margin,
                    cases=cases,
                    others=others,
                    most_processes=MOST_PROCESSES if verdict else _FOR_AN_ESTIMATE,
                    patience=_PATIENCE * budget if hurried else math.inf,
                )
            except InputsWrittenError:
                self._timing = structs.replace(self._timing, fresh=True)
                self.notes.append("a side changed its inputs while timed, so every call got a fresh copy")
            except WorkerError as error:
                failure = error.failure
                if (
                    self.apart
                    or failure.timed_out
                    or (failure.side, failure.stage) == (CANDIDATE, Stage.TIMING)
                ):
                    raise
                self._part(f"with both in one process, {failure.message}")
            else:
                if not found.interference.shown:
                    return found
                side, slowdown = found.interference.side, found.interference.slowdown
                self._part(
                    f"the {SIDE_NAMES[side]} took {slowdown:.2f} times as long beside the "
                    f"{SIDE_NAMES[1 - side]} as alone"
                )
            budget = max(options.budget - (perf_counter() - start), options.budget / 4)

    def _part(self, reason: str) -> None:
        self.apart = True
        self.notes.append(f"{_APART} {reason}")

    def _time_process(self, plan: Plan) -> Run:
        self._processes += 1
        self._progress(f"process {self._processes}")
        plan = structs.replace(plan, largest_batch=largest_batch(self._timing.inputs, self._timing.fresh))
        layout = (self._processes - 1) // 2
        run = self._time_apart(plan, layout) if self.apart else self._time_together(plan, layout)
        if run is None:
            raise InputsWrittenError
        return run

    def _time_together(self, plan: Plan, layout: int) -> Run | None:
        with self._workers.worker(self._variables[REFERENCE], timing=layout) as worker:
            return worker.ask(Session.time_together, self._timing, plan)

    def _time_apart(self, plan: Plan, layout: int) -> Run | None:
        """Still in pairs, but between two processes, of which only one is ever running."""
        with ExitStack() as stack:
            sides = {
                side: stack.enter_context(self._workers.worker(variables, timing=layout))
                for side, variables in self._variables.items()
            }

            def start(side: int) -> Sampler:
                seed = plan.seed + (side == plan.first)
                sides[side].ask(Session.start_alone, self._timing, side, seed)
                return _remote_sampler(sides[side], side)

            run = sample_process(start, plan, perf_counter)
            spoiled = any(worker.ask(Session.spoiled) for worker in sides.values())
        return None if spoiled else structs.replace(run, alone=[])


def _remote_sampler(worker: Worker, side: int) -> Sampler:
    def sample(batch: int, lead_in: int = 0) -> float:
        seconds = worker.ask(Session.sample, side, batch, lead_in)
        worker.pause()
        return seconds

    return sample
