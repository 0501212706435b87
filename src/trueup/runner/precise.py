"""The float64 run of the reference, which may fail without anyone being wrong."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from trueup.arrays.array import Array
from trueup.runner.activity import WorkerError
from trueup.runner.cases import Case
from trueup.runner.shared import Parcel
from trueup.runner.worker.session import Called, Session
from trueup.runner.workers import Worker, Workers, loaded
from trueup.timing.paired_sampling import REFERENCE

Values = dict[str, Any]


class PreciseRuns:
    """Runs in a process of its own, started on first use. After one failure it is not tried again."""

    def __init__(self, case: Case, workers: Workers, stack: ExitStack, enabled: bool) -> None:
        self.notes: list[str] = []
        self._case, self._workers, self._stack = case, workers, stack
        self._enabled = enabled
        self._worker: Worker | None = None

    def run(self, inputs: Parcel, number: int, plain: Called, nudge: int = 0) -> Values | None:
        """The outputs in float64, given the reference's `plain` call on the same inputs."""
        if not self._enabled or plain.outputs is None:
            return None
        reference = plain.outputs.values()
        floats = {name: leaf for name, leaf in reference.items() if float_bits(leaf)}
        needed = plain.peak_growth * max(2, 64 // min(map(float_bits, floats.values()), default=32))
        if needed > (free := available_memory()):
            return self._give_up(
                f"it needs about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB is free"
            )
        try:
            outputs = self._started().ask(Session.call_widened, inputs, number, plain.written, nudge).outputs
        except WorkerError as error:
            return self._give_up(f"with its inputs and weights widened, {error.failure.message}")
        if outputs is None:  # all was float64 already
            self._enabled = False
            return None
        wide = outputs.values()
        if _shapes(wide) != _shapes(reference):
            return self._give_up("it returned other outputs or shapes than the reference")
        if floats and all(float_bits(wide[name]) <= float_bits(leaf) < 64 for name, leaf in floats.items()):
            return self._give_up("the reference fixes its own dtype, so the run was no more precise")
        return wide

    def dismiss(self) -> None:
        """The standard in use has no need of this run, so its absence is not worth a note either."""
        self._enabled = False
        self.notes.clear()

    def _started(self) -> Worker:
        if self._worker is None:
            starting = loaded(self._workers, self._case.task, REFERENCE, self._case.variables)
            self._worker = self._stack.enter_context(starting)[0]
        return self._worker

    def _give_up(self, reason: str) -> Values | None:
        self._enabled = False
        self.notes.append(
            f"no float64 run, so the candidate was judged against the reference alone: {reason}"
        )
        return None


def available_memory() -> float:
    """Bytes, within the container's limit if there is one. Infinite where the system does not say."""
    free = [float("inf")]
    with suppress(OSError, StopIteration):
        free.append(1024 * _field("/proc/meminfo", "MemAvailable:"))
    with suppress(OSError, StopIteration, ValueError):  # the limit may read "max"
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free.append(limit - sum(_field("/sys/fs/cgroup/memory.stat", key) for key in ("anon", "shmem")))
    return min(free)


def _field(path: str, key: str) -> int:
    rows: Sequence[list[str]] = [row.split() for row in Path(path).read_text().splitlines()]
    return next(int(row[1]) for row in rows if row[0] == key)


def float_bits(leaf: Any) -> int:
    return leaf.dtype.component.bits if isinstance(leaf, Array) and not leaf.dtype.is_whole else 0


def _shapes(values: Values) -> dict[str, Any]:
    return {name: getattr(leaf, "shape", None) for name, leaf in values.items()}
