"""One side of an `ab`: a command that gives one run's results each time it is asked."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from trueup.errors import InputError
from trueup.formats import UnknownFormatError, sides
from trueup.formats.source import Format, Options, UndescribedTableError
from trueup.gate import harnesses
from trueup.gate.harnesses import Extra
from trueup.gate.process import Finished, execute
from trueup.timing.measurement import Measurement, Results, sampled

WALL_TIME = "wall time"

_TABLE = "the process was timed; to judge the table that it prints, give --parameters and --unit"
_LONGEST_FILTER = 30_000  # characters; a command line or a regular expression may not take much more


class BrokenError(Exception):
    """The command failed. `results` holds what it gave before that."""

    def __init__(self, message: str, results: Results | None = None) -> None:
        super().__init__(message)
        self.results = results


class Program:
    def __init__(
        self, side: str, command: str, options: Options, formats: Sequence[Format], timeout: float
    ) -> None:
        self.side, self.command = side, command
        self._options, self._formats, self._timeout = options, formats, timeout
        self._to_file: Extra | None = None  # set when the command has shown a table that we cannot read
        self._harness: harnesses.Harness | None = None
        self._names: list[str] = []  # all that it has

    def measure(self, wanted: Collection[str] | None = None) -> Results:
        """One run: of just the wanted benchmarks if the harness has a filter, or else of all."""
        if wanted is not None and (narrowing := self._narrowing(wanted)):
            try:
                results = self._run(narrowing)
                if {each.name for each in results.measurements} >= set(wanted).intersection(self._names):
                    return results
            except (BrokenError, InputError):
                pass  # a wrapper may refuse the filter; a real failure comes again below
            self._harness = None
        results = self._run(Extra())
        if not self._names:
            self._names = list(dict.fromkeys(each.name for each in results.measurements))
            self._harness = harnesses.of_format(results.formats)
        return results

    def _narrowing(self, wanted: Collection[str]) -> Extra | None:
        kept = [name for name in self._names if name in wanted]
        others = [name for name in self._names if name not in wanted]
        if not (self._harness and kept and others):
            return None
        extra = self._harness.only(kept, others, self.command)
        return (
            extra
            if sum(map(len, [*extra.arguments, *extra.environment.values()])) < _LONGEST_FILTER
            else None
        )

    def _run(self, extra: Extra) -> Results:
        with tempfile.TemporaryDirectory(prefix="trueup-ab-") as folder:
            out, stdout = Path(folder, "out", "results.json"), Path(folder, "stdout")
            out.parent.mkdir()
            finished = execute(self.command, (self._to_file or Extra()) + extra, out, stdout, self._timeout)
            if not finished.started:
                raise InputError(
                    f"the {self.side} command cannot be run: {finished.last_words or self.command}"
                )
            writes_file = bool(self._to_file) or "{out}" in self.command
            try:
                results = self._read(out if writes_file else stdout)
            except InputError as error:
                if finished.problem:
                    raise BrokenError(self._complaint(finished)) from None
                if writes_file or not isinstance(error, UnknownFormatError | UndescribedTableError):
                    cause = str(error).replace(str(out), "{out}").replace(str(stdout), "standard output")
                    raise InputError(
                        f"the {self.side} command left no results that can be read: {cause}"
                    ) from None
                timed = self._without_results(stdout.read_bytes().decode(errors="replace"), finished, extra)
                return replace(timed, notes=[_TABLE]) if isinstance(error, UndescribedTableError) else timed
        if finished.problem:
            raise BrokenError(self._complaint(finished), results)
        return results

    def _read(self, path: Path) -> Results:
        return replace(sides.load(path, self._options, self._formats), paths=[self.command])

    def _without_results(self, output: str, finished: Finished, extra: Extra) -> Results:
        # A harness runs for a set time whatever the code's speed, so timing its process would mislead.
        if harness := harnesses.of_table(output):
            self._to_file = harness.to_file
            return self._run(extra)
        measurement = Measurement(WALL_TIME, [sampled(finished.seconds)], single_calls=True)
        return Results([measurement], formats=["process"], paths=[self.command])

    def _complaint(self, finished: Finished) -> str:
        return "\n".join(filter(None, [f"the {self.side} command {finished.problem}", finished.last_words]))
