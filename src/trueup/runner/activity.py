"""What a worker is doing, kept where the parent can read it even after a crash."""

from enum import IntEnum
from time import monotonic_ns
from typing import NamedTuple

from msgspec import Struct

from trueup.runner.shared import SharedFile

SIDE_NAMES = ("reference", "candidate")


class Stage(IntEnum):
    BETWEEN = 0  # trueup's own work
    LOADING = 1
    INPUTS = 2
    FIRST_CALL = 3
    CALL = 4
    TIMING = 5
    CHECK = 6
    COMPILING = 7


_SENTENCES = {
    Stage.BETWEEN: "the {side}'s worker {verb} between calls",
    Stage.LOADING: "the {side} {verb} while loading",
    Stage.INPUTS: "inputs() {verb}",
    Stage.FIRST_CALL: "the {side} {verb}",
    Stage.CALL: "the {side} {verb} after its first call had worked",
    Stage.TIMING: "the {side} {verb} while being timed",
    Stage.CHECK: "check() {verb}",
    Stage.COMPILING: "the backend {verb}",
}


class Moment(NamedTuple):
    since: float
    side: int
    stage: Stage


class Activity:
    """A moment is one machine word, so that a reader never sees half of a change."""

    def __init__(self, file: SharedFile | None = None) -> None:
        self.file = file or SharedFile()
        self._word = memoryview(self.file.mapped(8)).cast("Q")

    def begin(self, side: int, stage: Stage) -> None:
        self._word[0] = monotonic_ns() & ~0xFF | side << 4 | stage

    def read(self) -> Moment:
        word = self._word[0]
        return Moment(word / 1e9, word >> 4 & 1, Stage(word & 0xF))


class Failure(Struct, frozen=True, kw_only=True):
    """Why a worker could not do what it was asked."""

    side: int
    stage: Stage
    verb: str = ""  # such as "raised ValueError"; without one, the detail says it all
    detail: str = ""
    traceback: str = ""
    timed_out: bool = False
    compiling: bool = False  # a just-in-time compiler refused the code
    unreadable: bool = False  # the call returned something that holds no arrays
    missed: bool = False  # the backend changed nothing

    @property
    def message(self) -> str:
        sentence = self.verb and _SENTENCES[self.stage].format(side=SIDE_NAMES[self.side], verb=self.verb)
        return ": ".join(part for part in (sentence, self.detail) if part)


class WorkerError(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure
