"""Everything that the parent can ask of a worker. Each public method is one request."""

import gc
import random
import resource
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from msgspec import Struct, structs

from trueup import environment
from trueup.arrays.nested import leaves
from trueup.errors import InputError
from trueup.runner import frozen, libraries
from trueup.runner.activity import SIDE_NAMES, Activity, Stage
from trueup.runner.backends import Choice, flat
from trueup.runner.backends.interface import Backend, Compiled, Function, Job
from trueup.runner.exports import Exports, export
from trueup.runner.shared import Parcel
from trueup.runner.sources import Code, Source, Target, described, parameter_sets
from trueup.runner.worker import arguments, failures, verdicts, writes
from trueup.runner.worker.clocks import Clock, clock_in_use
from trueup.runner.worker.gradients import WithGradients
from trueup.runner.worker.knobs import thread_counts
from trueup.runner.worker.scope import Scope, Scopes
from trueup.runner.worker.seeds import seed_globals
from trueup.runner.worker.supply import Supply
from trueup.runner.worker.widening import Widener
from trueup.timing.paired_sampling import CANDIDATE, REFERENCE, Plan, Run, sample_process
from trueup.timing.warmup import Sampler

_SPINNING = 0.015  # seconds; longer than OpenMP's idle threads wait before they sleep


class Task(Struct, frozen=True):
    """One parameter set of a source."""

    source: Source
    position: int = 0
    seed: int = 0
    backend: Choice | None = None  # makes the candidate from the source's reference
    backward: bool = False
    build: Path | None = None  # the backend's folder


class Loaded(Struct, frozen=True):
    parameters: list[dict[str, Any]]
    variables: dict[str, str]  # the environment that libraries should have started with


class Drawn(Struct, frozen=True):
    inputs: Parcel
    sets_up: bool  # inputs() also changed its module or the settings, so each side must run it
    signature: str = ""  # the same for draws that one compiled candidate can take


class Called(Struct, frozen=True, kw_only=True):
    outputs: Exports | None = None
    native: Parcel | None = None  # the outputs as they were returned, for the case's own check
    written: list[str] = []  # the arguments that stand for the outputs, when nothing was returned
    changed_inputs: bool = False
    seconds: float = 0.0
    peak_growth: int = 0  # bytes
    threads: dict[str, int] = {}
    libraries: list[str] = []
    environment: dict[str, str] = {}


class Timing(Struct, frozen=True):
    """What a timing worker needs besides its plan."""

    task: Task
    inputs: Parcel
    fresh: bool
    sets_up: bool


class Side:
    def __init__(self, scope: Scope, code: Code, task: Task) -> None:
        self.scope, self.code, self.task = scope, code, task
        self.calls = 0
        self.last_call = 0.0  # seconds
        self.function: Function | None = None  # what is called, once it has been made from the code

    def finish(self, function: Function) -> Function:
        return WithGradients(function) if self.task.backward else function


class Session:
    def __init__(self, activity: Activity, kept: frozen.Kept | None = None) -> None:
        self.activity = activity
        self.scopes = Scopes()
        self._kept = kept
        self._sides: dict[int, Side] = {}
        self._start_peak = _peak_memory()
        self._supply: Supply
        self._clock: Clock
        self._last_timed: int | None = None
        self._padding: list[Any] = []

    def load(self, task: Task, side: int) -> Loaded:
        scope = self.scopes.new()
        self.scopes.enter(scope)
        self.activity.begin(side, Stage.LOADING)
        code = task.source.load(REFERENCE if task.backend else side, self.scopes, task.seed)
        if side == CANDIDATE and task.backend and task.backend.path:
            code = structs.replace(
                code, backend=Target(task.backend.path, task.backend.option).load(task.seed)
            )
        if task.backward and code.check:
            raise InputError("a case with its own check() cannot have its gradients judged")
        self._sides[side] = Side(scope, code, task)
        parameters = [described(one) for one in parameter_sets(code.parameters)]
        return Loaded(parameters, libraries.startup_variables())

    def draw(self, number: int) -> Drawn:
        before = self._state()
        inputs = self._draw(REFERENCE, number)
        sets_up = self._state() != before
        backend, signature = self._sides[REFERENCE].task.backend, ""
        if backend and backend.entry.specialises:  # what inputs() sets up is compiled in too
            signature = f"draw {number}" if sets_up else flat.signature(inputs, self._kept)
        return Drawn(frozen.freeze(inputs, self._kept), sets_up, signature)

    def compile(self, inputs: Parcel, number: int) -> Compiled:
        self._draw(CANDIDATE, number)
        backend, job = self._job(inputs)
        start = perf_counter()
        compiled = backend.compile(job)
        seconds = compiled.compilation.time or perf_counter() - start
        return structs.replace(compiled, compilation=structs.replace(compiled.compilation, time=seconds))

    def call(self, side: int, inputs: Parcel, number: int, written: Sequence[str] | None = None) -> Called:
        """The reference says which arguments are `written`; the other side is told."""
        if side != REFERENCE:
            self._draw(side, number)  # for whatever else it sets up
        function = self._function(side, inputs)
        self._enter(side, Stage.BETWEEN)
        watched = writes.Watched(inputs, self._kept)
        given = watched.value
        result, seconds = self._call(side, function, given, number)
        if written is None and result is None:
            written = writes.changed(frozen.thaw(inputs, self._kept), given)
        outputs, native = self._copy_out(side, writes.named(given, written) if written else result)
        return Called(
            outputs=outputs,
            native=native,
            written=list(written or ()),
            changed_inputs=watched.touched(),
            seconds=seconds,
            peak_growth=_peak_memory() - self._start_peak,
            threads=thread_counts(self.scopes.settings()),
            libraries=libraries.imported(),
            environment=environment.describe(),
        )

    def call_widened(self, inputs: Parcel, number: int, written: Sequence[str], nudge: int = 0) -> Called:
        """The reference in float64. It gives no outputs if there was nothing to widen."""
        self._draw(REFERENCE, number)
        self._enter(REFERENCE, Stage.BETWEEN)
        side = self._sides[REFERENCE]
        jax = sys.modules.get("jax")
        widen = Widener(np.random.default_rng([side.task.seed, number, nudge]) if nudge else None, jax)
        with jax.enable_x64() if jax else nullcontext():
            given, function = widen(frozen.thaw(inputs, self._kept)), widen(side.code.function)
            if widen.narrowest >= 8:
                return Called()
            result, _ = self._call(REFERENCE, side.finish(function), given, number)
        return Called(outputs=export(leaves(writes.named(given, written) if written else result)))

    def check(self, inputs: Parcel, reference: Parcel, candidate: Parcel) -> str | None:
        self._enter(REFERENCE, Stage.CHECK)
        check = self._sides[REFERENCE].code.check
        assert check
        values = (frozen.thaw(parcel, self._kept) for parcel in (inputs, reference, candidate))
        objection = verdicts.objection(check, *values)
        return objection and failures.printable(objection)

    def arrays_in(self, value: Parcel, name: str) -> Exports:
        """The arrays in a frozen value, for saving."""
        self._enter(REFERENCE, Stage.BETWEEN)
        found = leaves({name: frozen.thaw(value, self._kept)})
        return export({name: leaf for name, leaf in found.items() if writes.is_array(leaf)})

    def time_together(self, timing: Timing, plan: Plan) -> Run | None:
        """One process's pairs, or None if a side turned out to write to its inputs."""
        layout = random.Random(plan.seed)
        self._supply_inputs(timing, layout)
        run = sample_process(partial(self._start, timing, layout), plan, perf_counter)
        return None if self._supply.spoiled() else run

    def start_alone(self, timing: Timing, side: int, seed: int) -> None:
        """Make one side ready for `sample`."""
        layout = random.Random(seed)
        self._supply_inputs(timing, layout)
        self._start(timing, layout, side)

    def sample(self, side: int, batch: int, lead_in: int = 0) -> float:
        self._enter(side, Stage.BETWEEN)
        function = self._sides[side].function
        assert function is not None
        if (backend := self._sides[side].task.backend) and backend.entry.own_threads:
            self._outlast_spinning(side, function)
        for count in (*[1] * lead_in, batch):
            calls = self._supply.calls(side, count)
            self.activity.begin(side, Stage.TIMING)
            seconds = self._clock.time(function, calls)
        self.activity.begin(side, Stage.BETWEEN)
        return max(seconds, 1e-9) / batch

    def spoiled(self) -> bool:
        return self._supply.spoiled()

    def _outlast_spinning(self, side: int, function: Function) -> None:
        """After the other side's turn, its idle threads spin for a while on cores that this side needs."""
        own, switched = self._sides[side], side != self._last_timed
        self._last_timed, start = side, perf_counter()
        while switched and own.last_call < 10 * _SPINNING and perf_counter() - start < _SPINNING:
            calls = self._supply.calls(side, 1)
            self.activity.begin(side, Stage.TIMING)
            own.last_call = self._clock.time(function, calls)

    def _supply_inputs(self, timing: Timing, layout: random.Random) -> None:
        # Freeing one large block moves glibc's thresholds to where a long-running program has them.
        # Before that, whether temporaries cost page faults depends on what ran earlier.
        np.empty((32 << 20) - (64 << 10), np.uint8)
        self._pad_heap(layout)
        self._supply = Supply(timing.inputs, timing.fresh, self._kept)

    def _start(self, timing: Timing, layout: random.Random, side: int) -> Sampler:
        self._pad_heap(layout)
        self.load(timing.task, side)
        if timing.sets_up:
            self._draw(side, 0)
        function = self._function(side, timing.inputs)
        [(positional, keywords)] = self._supply.calls(side, 1)
        self.activity.begin(side, Stage.FIRST_CALL)
        function(*positional, **keywords)
        self._clock = clock_in_use()
        if self._kept is None:
            gc.freeze()  # or a collection in either side's sample would walk all that was loaded
        return partial(self.sample, side)

    def _function(self, side: int, inputs: Parcel) -> Function:
        own = self._sides[side]
        if own.function is None:
            if side == CANDIDATE and own.task.backend:
                backend, job = self._job(inputs)
                own.function = backend.load(job)
            else:
                own.function = own.finish(own.code.function)
        return own.function

    def _job(self, inputs: Parcel) -> tuple[Backend, Job]:
        self._enter(CANDIDATE, Stage.COMPILING)
        side = self._sides[CANDIDATE]
        assert side.task.backend
        assert side.task.build
        return side.task.backend.backend(), Job(
            reference=side.code.function,
            inputs=frozen.thaw(inputs, self._kept),
            folder=side.task.build,
            option=side.task.backend.option,
            own=side.code.backend,
            finish=side.finish,
            call=partial(self._try_out, inputs),
        )

    def _try_out(self, inputs: Parcel, candidate: Function) -> float:
        try:
            return self._call(CANDIDATE, candidate, frozen.thaw(inputs, self._kept), 0)[1]
        finally:
            self.activity.begin(CANDIDATE, Stage.COMPILING)

    def _pad_heap(self, layout: random.Random) -> None:
        """Forks share their template's addresses, so move what is allocated next."""
        self._padding += [
            bytes(layout.randrange(16, 1 << bits)) for bits in (6, 8, 9, 11, 12, 13, 16, 18, 20)
        ]

    def _enter(self, side: int, stage: Stage) -> None:
        self.scopes.enter(self._sides[side].scope)
        self.activity.begin(side, stage)

    def _draw(self, side: int, number: int) -> Any:
        self._enter(side, Stage.INPUTS)
        code, task = self._sides[side].code, self._sides[side].task
        return arguments.draw(code.inputs, parameter_sets(code.parameters)[task.position], task.seed, number)

    def _state(self) -> Any:
        """A shallow picture of what inputs() could set up."""
        names = getattr(self._sides[REFERENCE].code.inputs, "__globals__", {})
        tables = [names, *(value for key, value in names.items() if type(value) is dict and key[:2] != "__")]
        return self.scopes.settings(), [list(map(id, table.values())) for table in tables]

    def _call(self, side: int, function: Any, given: Any, number: int) -> tuple[Any, float]:
        own = self._sides[side]
        seed_globals(own.task.seed, number, 2)
        results = []

        def keeping(*positional: Any, **keywords: Any) -> Any:
            results.append(function(*positional, **keywords))
            return results[0]

        self.activity.begin(side, Stage.CALL if own.calls else Stage.FIRST_CALL)
        own.calls += 1
        seconds = clock_in_use().time(keeping, [arguments.spread(given)])
        return results[0], seconds

    def _copy_out(self, side: int, result: Any) -> tuple[Exports | None, Parcel | None]:
        try:
            if self._sides[side].code.check:
                return None, frozen.freeze(result, self._kept)
            return export(leaves(result)), None
        except (InputError, TypeError, ValueError) as error:
            raise failures.UnreadableOutputError(f"the {SIDE_NAMES[side]}'s output: {error}") from None


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
