"""Many cases through an executor, each stored as it finishes."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from trueup import __version__
from trueup.runner.cases import Case
from trueup.runner.executors.jobs import Executor, Setup, Trial
from trueup.runner.needs import Needs
from trueup.runner.records import Finished, Status
from trueup.runner.store import Store


class Keeping(NamedTuple):
    """How finished cases are kept."""

    store: Store
    needs: Needs
    resume: bool
    where: str  # results from elsewhere are not kept


class Batch:
    """`done`, `total` and `failed` count the cases that this run has to do."""

    def __init__(self, setup: Setup) -> None:
        self.done = self.total = self.failed = 0
        self.notes: list[str] = []
        self._setup = setup

    def run(self, cases: Sequence[Case], executor: Executor, keeping: Keeping | None) -> list[Finished]:
        """The results, in the order of the cases."""
        marks = self._marks(cases, keeping) if keeping else []
        results = self._recall(cases, marks, keeping) if keeping else {}
        pending = [position for position in range(len(cases)) if position not in results]
        self.total = len(pending)
        for at, finished in executor.map([Trial(cases[position], len(cases)) for position in pending]):
            results[pending[at]] = finished
            if keeping and finished.lasting:
                self._store(keeping.store, marks[pending[at]], finished)
            self.done += 1
            self.failed += finished.result.status is not Status.CORRECT
        self._compare_machines(list(results.values()))
        return [results[position] for position in range(len(cases))]

    def _marks(self, cases: Sequence[Case], keeping: Keeping) -> list[tuple[str, str]]:
        """For each case, what it is with its settings, and the state of its code."""
        setup, digest = self._setup, keeping.needs.digest
        # Which outcomes fail changes no case's result beyond `must_settle`.
        options = structs.replace(setup.options, fail_on=()), setup.options.must_settle
        settings = digest(
            [options, setup.standard, setup.scoring, bool(setup.save_failures), keeping.where, __version__]
        )
        return [
            (
                ascii((case.name, case.candidate, case.sample_id, case.task, settings)),
                digest(
                    [case.task, case.parameters, sorted(case.variables.items())],
                    case.task.backend.entry.needs if case.task.backend else (),
                ),
            )
            for case in cases
        ]

    def _recall(
        self, cases: Sequence[Case], marks: Sequence[tuple[str, str]], keeping: Keeping
    ) -> dict[int, Finished]:
        store, recalled = keeping.store, {}
        for position, (key, code) in enumerate(marks):
            if keeping.resume and (found := store.get(key, code)):
                result = structs.replace(found.result, replay=cases[position].replay)
                recalled[position] = structs.replace(found, result=result)
            else:
                store.forget(key)  # or, if this run is killed, an older one's result would stand in
        if keeping.resume:
            self.notes.append(f"resumed: {len(recalled):,} of {len(cases):,} cases come from an earlier run")
        return recalled

    def _store(self, store: Store, mark: tuple[str, str], finished: Finished) -> None:
        try:
            store.put(*mark, finished)
        except OSError as error:  # a full disk should not cost the results in hand
            if (note := f"some cases could not be stored for --resume: {error.strerror}") not in self.notes:
                self.notes.append(note)

    def _compare_machines(self, results: Sequence[Finished]) -> None:
        for part in ("cpu", "gpu"):
            if len(kinds := {one.environment[part] for one in results if part in one.environment}) > 1:
                self.notes.append(f"the cases ran on different hardware: {', '.join(sorted(kinds))}")
