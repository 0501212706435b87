"""An exception as the user wants to see it: their own frames, and none of ours."""

import os
import traceback
from collections.abc import Sequence

import trueup
from trueup.errors import InputError
from trueup.runner.activity import Failure, Moment, Stage
from trueup.runner.backends.interface import PassMiss, UnsupportedError

_PLUMBING = (os.path.join(os.path.dirname(trueup.__file__), ""), "<frozen importlib")
_COMPILERS = ("numba.core.errors", "torch._dynamo", "torch._inductor", "triton.compiler")
_LONGEST_SUMMARY = 300
_LONGEST_TRACEBACK = 20_000


class UnreadableOutputError(InputError):
    pass


def describe(error: BaseException, moment: Moment) -> Failure:
    if isinstance(error, PassMiss):
        detail = printable(_text(error)[:_LONGEST_SUMMARY])
        return Failure(
            side=moment.side, stage=moment.stage, verb="changed nothing", detail=detail, missed=True
        )
    report = traceback.TracebackException.from_exception(error)
    theirs = [frame for frame in report.stack if not frame.filename.startswith(_PLUMBING)]
    ours = isinstance(error, UnsupportedError) or (isinstance(error, InputError) and not theirs)
    if theirs or moment.stage:  # a fault in trueup's own work keeps its frames
        report.stack[:] = theirs
    if ours:
        verb, detail = "", str(error)
    elif isinstance(error, SystemExit):
        verb, detail = f"called exit({error.code!r})", ""
    else:
        verb = f"raised {type(error).__name__}"
        rows = [row for row in _text(error).splitlines() if row.strip()]
        introduces = moment.stage is Stage.COMPILING and rows and rows[0].endswith(":")
        detail = " ".join(rows[: 2 if introduces else 1])
    return Failure(
        side=moment.side,
        stage=moment.stage,
        verb=printable(verb),
        detail=printable(detail[:_LONGEST_SUMMARY]),
        traceback="" if ours else printable("".join(report.format())[-_LONGEST_TRACEBACK:]),
        compiling=type(error).__module__.startswith(_COMPILERS),
        unreadable=isinstance(error, UnreadableOutputError),
    )


def printable(text: str) -> str:
    """JSON cannot hold the lone surrogates that stand for undecodable bytes."""
    return text.encode(errors="backslashreplace").decode()


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def stack(frames: Sequence[tuple[str, int, str]]) -> str:
    """A traceback from files, lines and functions, outermost first."""
    theirs = [(*frame, None) for frame in frames if not frame[0].startswith((*_PLUMBING, "<string>"))]
    return "".join(["Traceback (most recent call last):\n", *traceback.format_list(theirs)]) if theirs else ""
