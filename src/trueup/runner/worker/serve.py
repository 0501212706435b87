"""A worker process, from its fork to its end."""

import ctypes
import faulthandler
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from trueup.runner.activity import Activity, Failure
from trueup.runner.channel import Channel
from trueup.runner.shared import SharedFile
from trueup.runner.worker import failures
from trueup.runner.worker.session import Session

Value = TypeVar("Value")

SHOW_STACK = signal.SIGUSR2

_C_LIBRARY = ctypes.CDLL(None)


class Answer(Struct, Generic[Value], frozen=True):
    value: Value | None = None
    failure: Failure | None = None


class Outfit(Struct, frozen=True):
    """The files that a new worker is given."""

    channel: SharedFile
    activity: SharedFile
    printed: SharedFile
    stacks: SharedFile
    hushed: bool  # standard output is dropped: a kernel that prints would do so thousands of times


def serve(outfit: Outfit) -> None:
    _isolate(outfit)
    channel = Channel(socket.socket(fileno=os.dup(outfit.channel.descriptor)))
    outfit.channel.close()
    # A pool that the kernel forks must not keep the socket open, or a crash would look like a hang.
    os.register_at_fork(after_in_child=channel.socket.close)
    session = Session(Activity(outfit.activity))
    while True:
        method, arguments = channel.next_order()
        answer: Answer[object]
        try:
            answer = Answer(getattr(session, method)(*arguments))
        except BaseException as error:
            answer = Answer(failure=failures.describe(error, session.activity.read()))
        flush_output()
        channel.answer(answer)
        del answer, arguments


def flush_output() -> None:
    """Empty Python's buffers and C's."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__):
        with suppress(Exception):  # the kernel may have closed or replaced it
            stream.flush()  # type: ignore[union-attr]
    _C_LIBRARY.fflush(None)


def _isolate(outfit: Outfit) -> None:
    os.dup2(outfit.printed.descriptor, 2)
    if not outfit.hushed:
        os.dup2(outfit.printed.descriptor, 1)
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    faulthandler.enable(outfit.stacks.descriptor, all_threads=False)
    faulthandler.register(SHOW_STACK, outfit.stacks.descriptor, all_threads=False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # when memory runs out, the kernel should pick a worker
        Path("/proc/self/oom_score_adj").write_text("1000")
