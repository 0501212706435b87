"""What a backend is given, and what it gives back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from trueup.errors import InputError

Function = Callable[..., Any]


class PassMiss(Exception):
    """Raised by a backend that found nothing to change. The case's status is then `pass_miss`."""


class UnsupportedError(InputError):
    """The backend cannot take this reference. The message says it all, so no traceback is shown."""


class Job(Struct, frozen=True, kw_only=True):
    reference: Function
    inputs: Any  # an example, as `inputs()` returned it; this copy is the backend's own
    folder: Path  # empty when `compile` starts, and kept for `load`
    option: str
    own: Function | None  # the user's backend
    finish: Callable[[Function], Function]  # adds the backward pass, if that is to be judged
    call: Callable[[Function], float]  # times a call on the example; a crash in it is the candidate's


class Compilation(Struct, frozen=True, kw_only=True):
    """What compiling cost and made. None stands for what the backend cannot tell."""

    compiler: str = ""  # with its version
    time: float | None = None  # seconds
    artifact_size: int | None = None  # bytes
    dispatch_size: int | None = None  # the bytes of the artifact that are kernels
    dispatch_count: int | None = None  # the kernels that one call launches
    graphs: int | None = None  # the pieces in which torch.compile captured the reference


class Compiled(Struct, frozen=True):
    compilation: Compilation
    notes: list[str] = []
    doubt: str = ""  # why wrong values would prove nothing


class Backend(Protocol):
    """A module. One process compiles; every process that checks or times the candidate then loads it."""

    def compile(self, job: Job) -> Compiled:
        """Leave in `job.folder` what `load` needs. Unless the result holds a time, this call is timed."""

    def load(self, job: Job) -> Function:
        """The candidate, which is called like the reference."""


def size_of(folder: Path, *patterns: str) -> int:
    return sum(path.stat().st_size for pattern in patterns for path in folder.rglob(pattern))
