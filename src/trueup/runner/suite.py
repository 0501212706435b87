"""Cases in, results out: each is checked and, if it is right, timed."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from msgspec import structs

from trueup import environment
from trueup.runner import libraries
from trueup.runner.activity import SIDE_NAMES, WorkerError
from trueup.runner.cases import Case
from trueup.runner.checking import Check
from trueup.runner.in_process import InProcess
from trueup.runner.measuring import Race
from trueup.runner.options import RunOptions
from trueup.runner.processes import Processes
from trueup.runner.records import CaseResult, RunResult, SideTiming, Status
from trueup.runner.verdict import Verdict, of_failure
from trueup.runner.worker.session import Timing
from trueup.runner.workers import Workers
from trueup.timing.paired import Spread
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE, SIDES
from trueup.timing.stopping import Measurement

Progress = Callable[[str, int, int], None]

_IN_PROCESS = "run in one process, with no timeout, and intervals blind to a process's own bias"


class Suite:
    """Runs cases one after another, so that timing has the machine to itself."""

    def __init__(
        self,
        options: RunOptions,
        standard: Mapping[str, Any],
        *,
        in_process: bool = False,
        save_failures: Path | None = None,
        progress: Progress | None = None,
        show: Callable[[str], object] | None = None,
    ) -> None:
        """`standard` holds keyword arguments for `diff`. `show` is given what kernels print."""
        self.notes = [_IN_PROCESS] if in_process else []
        self._options, self._standard, self._save_failures = options, standard, save_failures
        self._progress = progress
        self._activity, self._done, self._total = "starting", 0, 0
        self._spreads: list[Spread] = []
        self._environment: dict[str, str] = {}
        self._workers: Workers = (
            InProcess() if in_process else Processes(options.timeout, show or sys.stderr.write, self._tick)
        )
        if save_failures:
            save_failures.mkdir(parents=True, exist_ok=True)  # a bad path should not waste the run

    @contextmanager
    def started(self, needs: Sequence[str]) -> Iterator[Workers]:
        """The workers, with the libraries that the cases probably need. None outlives the block."""
        try:
            self._workers.preload(needs)
            self._workers.prepare(libraries.startup_variables(), timing=False)
            from trueup.arrays.judge import check_options  # slow, so it overlaps the first template's start

            check_options(**self._standard)
            yield self._workers
        finally:
            self._workers.close()

    def run(self, cases: Sequence[Case]) -> RunResult:
        self._total = len(cases)
        results = []
        for case in cases:
            start = perf_counter()
            results.append(structs.replace(self._run_case(case), seconds=perf_counter() - start))
            self._done += 1
        return RunResult(
            cases=tuple(results),
            margin=float(self._options.margin),
            fail_on=self._options.failing_outcomes,
            notes=tuple(self.notes),
            environment=environment.describe() | self._environment,
        )

    def report(self, activity: str) -> None:
        self._activity = activity
        self._tick()

    def _tick(self) -> None:
        if self._progress:
            self._progress(self._activity, self._done, self._total)

    def _run_case(self, case: Case) -> CaseResult:
        if case.failure:
            return _result(case, of_failure(case.failure))
        self._workers.prepare(case.variables, timing=True)
        check = Check(case, self._workers, self._options, self._standard)
        verdict = check.run(self.report, self._save_failures)
        for called in check.first_calls.values():
            self._environment |= called.environment
        if verdict.status is not Status.CORRECT:
            return _checked(case, verdict, check)

        timing = Timing(check.task, check.first_draw.inputs, bool(check.writers), check.first_draw.sets_up)
        race = Race(
            timing, check.variables, self._workers, lambda at: self.report(f"timing {case.name}, {at}")
        )
        try:
            measurement = race.run(self._options, self._total, self._spreads)
        except WorkerError as error:
            return _checked(case, structs.replace(of_failure(error.failure), outputs=verdict.outputs), check)
        if not race.apart:
            self._spreads.append(measurement.speedup.spread)
        return _timed(_checked(case, verdict, check), measurement, race)


def _result(case: Case, verdict: Verdict) -> CaseResult:
    return CaseResult(
        name=case.name,
        parameters=case.parameters,
        candidate=case.candidate,
        seed=int(case.task.seed),
        replay=case.replay,
        **structs.asdict(verdict),
    )


def _checked(case: Case, verdict: Verdict, check: Check) -> CaseResult:
    timings = {
        side: SideTiming(first_call=called.seconds, threads=called.threads)
        for side, called in check.first_calls.items()
    }
    return structs.replace(
        _result(case, verdict),
        draws=check.draws,
        compilation=check.compilation,
        reference_timing=timings.get(REFERENCE),
        candidate_timing=timings.get(CANDIDATE),
        notes=(*check.notes, *(_differences(check) if verdict.status is Status.CORRECT else ())),
        saved=check.saved and str(check.saved),
    )


def _differences(check: Check) -> Iterator[str]:
    if len(check.writers) == 1:
        [side] = check.writers
        yield f"the {SIDE_NAMES[side]} changes its inputs and the {SIDE_NAMES[1 - side]} does not"
    reference, candidate = (check.first_calls[side].threads for side in SIDES)
    for pool, count in reference.items():
        if candidate.get(pool, count) != count:
            yield f"threads of {pool}: {count} for the reference, {candidate[pool]} for the candidate"
            break


def _timed(result: CaseResult, measurement: Measurement, race: Race) -> CaseResult:
    speedup, runs = measurement.speedup, measurement.runs
    assert result.reference_timing
    assert result.candidate_timing
    notes = [*result.notes, *race.notes]
    if speedup.uneven:
        notes.append("some calls are much slower than the rest, so the times are means, not typical calls")
    if measurement.interference.bias:
        notes.append(
            "the sides may disturb each other in one process; the interval is widened to allow for it"
        )
    return structs.replace(
        result,
        reference_timing=structs.replace(
            result.reference_timing,
            time=speedup.times[REFERENCE],
            batch=runs[0].batches[REFERENCE],
            samples=[run.reference for run in runs],
        ),
        candidate_timing=structs.replace(
            result.candidate_timing,
            time=speedup.times[CANDIDATE],
            batch=runs[0].batches[CANDIDATE],
            samples=[run.candidate for run in runs],
        ),
        speedup=speedup.value,
        interval=speedup.interval,
        outcome=speedup.outcome,
        timed_apart=race.apart,
        notes=tuple(notes),
    )
